// Picks the page from the address, and draws the frame around it.

import { annotatorPage, annotatorsPage } from "./annotators.js";
import { address, get, hasToken, setToken } from "./api.js";
import { el, present } from "./dom.js";
import { itemPage } from "./item.js";
import { itemsPage } from "./items.js";
import { forgetRegions, refresh } from "./live.js";
import { overviewPage } from "./overview.js";
import { options } from "./parts.js";
import { projectsPage } from "./projects.js";
import { signInPage } from "./signin.js";

const TABS = { overview: "Overview", annotators: "Annotators", items: "Items" };
const PAGES = new Map([
  ["overview", [overviewPage, "overview"]],
  ["annotators", [annotatorsPage, "annotators"]],
  ["annotator", [annotatorPage, "annotators"]],
  ["items", [itemsPage, "items"]],
  ["item", [itemPage, "items"]],
]);

function tabs(project, current) {
  const onchange = () => (location.hash = address(switcher.value, current));
  const switcher = el("select", { "aria-label": "Project", onchange }, options([project]));
  get([]).then(({ projects }) => {
    const names = new Set([...projects.map((each) => each.project), project]);
    switcher.replaceChildren(...options([...names], project));
  }, () => {}); // the page itself reports an outage
  return [switcher, Object.entries(TABS).map(([tab, title]) =>
    el("a", { href: address(project, tab), "aria-current": tab === current && "page" }, title))];
}

function show() {
  const url = new URL(location.hash.slice(1).replace(/^\/*/, "/"), "http://page");
  const [, project, name] = url.pathname.split("/");
  const [page, tab] = PAGES.get(name) ?? PAGES.get("overview");
  forgetRegions();
  document.getElementById("sign-out").hidden = !hasToken();
  const content = project ? page(project, Object.fromEntries(url.searchParams)) : projectsPage();
  document.title = project ? `${TABS[tab]} · ${project} · livetally` : "livetally";
  document.getElementById("tabs").replaceChildren(...present(project ? tabs(project, tab) : []));
  document.getElementById("view").replaceChildren(...present(content));
  refresh();
}

function signOut() {
  if (document.getElementById("sign-in")) return;
  setToken(null);
  forgetRegions();
  document.querySelector("dialog")?.close();
  document.getElementById("sign-out").hidden = true;
  document.getElementById("tabs").replaceChildren();
  document.getElementById("view").replaceChildren(signInPage(show));
  document.querySelector("#sign-in input").focus();
}

function setUpTheme() {
  const toggle = document.getElementById("theme");
  const isDark = () =>
    (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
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

addEventListener("unauthorised", signOut);
document.getElementById("sign-out").addEventListener("click", signOut);
addEventListener("hashchange", () => {
  document.querySelector("dialog")?.close();
  show();
  document.getElementById("view").focus({ preventScroll: true });
  scrollTo(0, 0);
});
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  search.focus();
});
setUpTheme();
show();
