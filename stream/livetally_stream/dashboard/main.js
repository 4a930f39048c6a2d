// Picks the page from the address, and draws the frame around it.

import { TOKENS, address, here, remember } from "./address.js";
import { get, hasToken, setToken } from "./api.js";
import { followChanges } from "./changes.js";
import { indicator } from "./counting.js";
import { el, show } from "./dom.js";
import { options } from "./forms/dialog.js";
import { takeDrop } from "./forms/upload.js";
import { invalidate, leavePage, pageSignal, refresh, region } from "./live.js";
import { agreementPage } from "./pages/agreement.js";
import { annotatorPage } from "./pages/annotator.js";
import { annotatorsPage } from "./pages/annotators.js";
import { itemPage } from "./pages/item.js";
import { itemsPage } from "./pages/items.js";
import { leaderboardPage } from "./pages/leaderboard.js";
import { overviewPage } from "./pages/overview.js";
import { projectsPage } from "./pages/projects.js";
import { reviewPage } from "./pages/review.js";
import { signInPage } from "./pages/signin.js";
import { tokensPage } from "./pages/tokens.js";
import { webhooksPage } from "./pages/webhooks.js";
import { empty } from "./parts.js";
import { identify, may, token } from "./session.js";
import { setUpTheme } from "./theme.js";

// Those with a title have a tab, and the others belong under one.
const PAGES = new Map(Object.entries({
  overview: { draw: overviewPage, title: "Overview" },
  review: { draw: reviewPage, title: "Review", scope: "write" },
  items: { draw: itemsPage, title: "Items" },
  item: { draw: itemPage, under: "items" },
  annotators: { draw: annotatorsPage, title: "Annotators" },
  annotator: { draw: annotatorPage, under: "annotators" },
  agreement: { draw: agreementPage, title: "Agreement" },
  leaderboard: { draw: leaderboardPage, title: "Leaderboard" },
  webhooks: { draw: webhooksPage, title: "Webhooks", scope: "admin" },
}));

const byId = (id) => document.getElementById(id);
const tab = (href, title, isCurrent) => el("a", { href, "aria-current": isCurrent && "page" }, title);

function projectTabs(project, current) {
  const onchange = () => (location.hash = address(switcher.value, current));
  const switcher = el("select", { "aria-label": "Project", onchange }, options([project]));
  get([]).then(({ projects }) => {
    show(switcher, options([...new Set([...projects.map((each) => each.project), project])], project));
  }, () => {}); // the page itself reports an outage
  const allowed = [...PAGES].filter(([, { title, scope = "read" }]) => title && may(scope, project));
  return [switcher, allowed.map(([name, { title }]) => tab(address(project, name), title, name === current))];
}

function choosePage({ project, page, query }) {
  if (!project) {
    const isTokens = query.page === "tokens" && may("admin");
    const tabs = may("admin") && [tab("#/", "Projects", !isTokens), tab(TOKENS, "Tokens", isTokens)];
    return { title: isTokens ? "Tokens" : "Projects", tabs, content: isTokens ? tokensPage() : projectsPage() };
  }
  const name = PAGES.has(page) ? page : "overview";
  const { draw, under = name, scope = "read" } = PAGES.get(name);
  return {
    title: `${PAGES.get(under).title} · ${project}`,
    tabs: projectTabs(project, under),
    content: may(scope, project) ? draw(project, query) : empty("Not for this token", `It needs the scope ${scope} on this project.`),
  };
}

async function showPage() {
  const [place, scroll] = [here(), history.state?.scroll ?? 0];
  leavePage();
  const [{ title, tabs, content }, signal] = [choosePage(place), pageSignal()];
  document.title = `${title} · livetally`;
  byId("sign-out").hidden = !hasToken();
  show(byId("tabs"), tabs);
  show(byId("connection"), indicator(place.project));
  show(byId("view"), content);
  scrollTo(0, 0);
  await refresh();
  if (signal.aborted) return;
  if (scroll) scrollTo(0, scroll);
  addEventListener("scrollend", () => remember(location.hash, { scroll: scrollY }), { signal });
  followChanges(place.project, invalidate, signal);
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
