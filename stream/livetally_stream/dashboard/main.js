// Picks the page from the address, and draws the frame around it.

import { TOKENS, here, keepPlace } from "./address.js";
import { hasToken, setToken } from "./api.js";
import { followChanges } from "./changes.js";
import { indicator } from "./counting.js";
import { show } from "./dom.js";
import { takeDrop } from "./forms/upload.js";
import { invalidate, leavePage, pageSignal, refresh, region } from "./live.js";
import { projectsPage } from "./pages/projects.js";
import { signInPage } from "./pages/signin.js";
import { tokensPage } from "./pages/tokens.js";
import { identify, may, token } from "./session.js";
import { projectPage, tab } from "./tabs.js";
import { setUpTheme } from "./theme.js";

const byId = (id) => document.getElementById(id);

function choosePage({ project, page, query }) {
  if (!project) {
    const isTokens = query.page === "tokens" && may("admin");
    const tabs = may("admin") && [tab("#/", "Projects", !isTokens), tab(TOKENS, "Tokens", isTokens)];
    return { title: isTokens ? "Tokens" : "Projects", tabs, content: isTokens ? tokensPage() : projectsPage() };
  }
  return projectPage(project, page, query);
}

function showPage() {
  const place = here();
  leavePage();
  const [{ title, tabs, content }, signal] = [choosePage(place), pageSignal()];
  document.title = `${title} · livetally`;
  byId("sign-out").hidden = !hasToken();
  show(byId("tabs"), tabs);
  show(byId("connection"), indicator(place.project));
  show(byId("view"), content);
  scrollTo(0, 0);
  const loading = refresh();
  followChanges(place.project, invalidate, signal); // at once, since a part may take long to load
  keepPlace(loading, signal);
}

// A region, so that it waits out an outage.
function start() {
  leavePage();
  show(byId("view"), region(() => identify().then(() => true), () => void queueMicrotask(showPage)));
  refresh();
}

function signOut(reason) {
  if (byId("sign-in")) return;
  setToken(null);
  leavePage();
  document.querySelector("dialog")?.close();
  byId("sign-out").hidden = true;
  show(byId("tabs"));
  show(byId("connection"));
  show(byId("view"), signInPage(reason));
  document.querySelector("#sign-in input").focus();
}

addEventListener("unauthorised", () => {
  if (hasToken()) signOut("Your token has been revoked, or is no longer known.");
  else signOut(token && "This service now needs a token.");
});
addEventListener("signedin", start);
byId("sign-out").addEventListener("click", () => signOut());
addEventListener("hashchange", () => {
  if (!token || byId("sign-in")) return;
  document.querySelector("dialog")?.close();
  showPage();
  byId("view").focus({ preventScroll: true });
});
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  search.focus();
});
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  if (token && !byId("sign-in")) takeDrop(here().project, event.dataTransfer);
});
history.scrollRestoration = "manual"; // the browser would try before the page had loaded
setUpTheme(byId("theme"));
start();
