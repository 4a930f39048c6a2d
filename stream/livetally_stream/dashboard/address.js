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
