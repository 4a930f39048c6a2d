// The theme follows the system's until one is chosen.

const isDark = () =>
  (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";

export function setUpTheme(toggle) {
  function apply() {
    if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
    toggle.textContent = isDark() ? "Light theme" : "Dark theme";
  }
  toggle.addEventListener("click", () => {
    localStorage.theme = isDark() ? "light" : "dark";
    apply();
  });
  apply();
}
