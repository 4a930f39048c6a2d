// The pages' addresses. Whatever a page needs to be shown again is in its own.

import { withQuery } from "./api.js";

export const HOME = "#/";
export const TOKENS = "#/?page=tokens";

export const address = (project, page = "overview", query = {}) =>
  withQuery(`#/${encodeURIComponent(project)}/${page}`, query);

export function here() {
  const url = new URL(location.hash.slice(1).replace(/^[/\\]*/, "/"), "http://page");
  const [, project, page] = url.pathname.split("/");
  return { project: project || null, page, query: Object.fromEntries(url.searchParams) };
}

// Changes the address, and what is kept beside it, without leaving the page.
export function remember(hash, state = {}) {
  history.replaceState({ ...history.state, ...state }, "", hash);
}

// Resolves once the page is shown.
export function go(hash) {
  if (location.hash === hash) return Promise.resolve();
  location.hash = hash;
  return new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
}

const linksTo = (href) => [...document.querySelectorAll("a")].filter((link) => link.getAttribute("href") === href);

// Keeps the scroll, and the link by which the page is left. After Back, it returns to both once the
// page has loaded, unless the user has moved the focus meanwhile.
export async function keepPlace(loading, signal) {
  const { scroll, link } = history.state ?? {};
  addEventListener("click", ({ target }) => {
    const clicked = target.closest?.('a[href^="#"]');
    const href = clicked?.getAttribute("href");
    if (clicked) remember(location.hash, { scroll: scrollY, link: { href, at: linksTo(href).indexOf(clicked) } });
  }, { signal });
  await loading;
  if (signal.aborted) return;
  if (scroll) scrollTo(0, scroll);
  const links = link && document.activeElement.matches("body, main") ? linksTo(link.href) : [];
  (links[link?.at] ?? links[0])?.focus({ preventScroll: true });
  addEventListener("scrollend", () => remember(location.hash, { scroll: scrollY }), { signal });
}
