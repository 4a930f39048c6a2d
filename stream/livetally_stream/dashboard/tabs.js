// A project's pages, and the tabs that lead to them.

import { HOME, address } from "./address.js";
import { get } from "./api.js";
import { el, show } from "./dom.js";
import { options } from "./forms/dialog.js";
import { region } from "./live.js";
import { actionsPage } from "./pages/actions.js";
import { agreementPage } from "./pages/agreement.js";
import { annotatorPage } from "./pages/annotator.js";
import { annotatorsPage } from "./pages/annotators.js";
import { decisionsPage } from "./pages/decisions.js";
import { gamePage } from "./pages/game.js";
import { itemPage } from "./pages/item.js";
import { itemsPage } from "./pages/items.js";
import { leaderboardPage } from "./pages/leaderboard.js";
import { overviewPage } from "./pages/overview.js";
import { ranksPage } from "./pages/ranks.js";
import { reviewPage } from "./pages/review.js";
import { rulesPage } from "./pages/rules.js";
import { webhooksPage } from "./pages/webhooks.js";
import { empty } from "./parts.js";
import { may } from "./session.js";

// A page has a `tab` in the header, or else belongs `under` a page that has one. The pages of one
// tab that have a `section` get a second row of links, so that the header fits on a phone.
const PAGES = new Map(Object.entries({
  overview: { draw: overviewPage, tab: "Overview" },
  review: { draw: reviewPage, tab: "Review", scope: "write", suits: (kind) => kind !== "pairwise" },
  ranks: { draw: ranksPage, tab: "Ranks", suits: (kind) => kind === "pairwise" },
  items: { draw: itemsPage, tab: "Items", section: "All items" },
  item: { draw: itemPage, under: "items" },
  decisions: { draw: decisionsPage, under: "items", section: "Decisions" },
  annotators: { draw: annotatorsPage, tab: "Annotators", section: "Everyone" },
  annotator: { draw: annotatorPage, under: "annotators" },
  actions: { draw: actionsPage, under: "annotators", section: "Actions" },
  agreement: { draw: agreementPage, under: "annotators", section: "Agreement" },
  leaderboard: { draw: leaderboardPage, under: "annotators", section: "Leaderboard" },
  rules: { draw: rulesPage, tab: "Setup", section: "Rules" },
  game: { draw: gamePage, under: "rules", section: "Game" },
  webhooks: { draw: webhooksPage, under: "rules", section: "Webhooks", scope: "admin" },
}));

const kinds = new Map(); // by project, so that the tabs do not flicker from page to page

export const tab = (href, title, isCurrent) => el("a", { href, "aria-current": isCurrent && "page" }, title);

const pagesFor = (project) => [...PAGES].filter(([, { scope = "read" }]) => may(scope, project));

function switcher(project, page) {
  const onchange = () => (location.hash = address(node.value, page));
  const node = el("select", { "aria-label": "Project", onchange }, options([project]));
  get([]).then(({ projects }) => {
    show(node, options([...new Set([...projects.map((each) => each.project), project])], project));
  }, () => {}); // the page itself reports an outage
  return node;
}

function headerTabs(project, current) {
  const render = (kind) => pagesFor(project)
    .filter(([, it]) => it.tab && (!it.suits || (kind && it.suits(kind))))
    .map(([name, it]) => tab(address(project, name), it.tab, name === current));
  async function load() {
    await get([project]).then(({ kind }) => kinds.set(project, kind), () => {}); // the page says why not
    return kinds.get(project) ?? null;
  }
  return region(load, render, { node: el("div", { class: "tabs" }, render(kinds.get(project))) });
}

function sections(project, top, current) {
  const own = pagesFor(project).filter(([name, { section, under = name }]) => section && under === top);
  return el("nav", { class: "sections", "aria-label": "Section" },
    own.map(([name, { section }]) => tab(address(project, name), section, name === current)));
}

// While this notice is shown, the style sheet hides the rest of the page.
function noticeIfMissing(project) {
  const load = () => get([project]).then(() => false, (error) => error.status === 404);
  const render = (isMissing) => isMissing && el("div", { class: "card missing" },
    empty(`There is no project ${project}`, "It may have been deleted. ", el("a", { href: HOME }, "See all projects")));
  return region(load, render, { node: el("div", { class: "contents" }, " ") });
}

export function projectPage(project, page, query) {
  const name = PAGES.has(page) ? page : "overview";
  const { draw, section, suits, under = name, scope = "read" } = PAGES.get(name);
  const inAnotherProject = suits ? "overview" : section ? name : under;
  return {
    title: `${(under !== name && section) || PAGES.get(under).tab} · ${project}`,
    tabs: [switcher(project, inAnotherProject), headerTabs(project, under)],
    content: [
      noticeIfMissing(project),
      section && sections(project, under, name),
      may(scope, project) ? draw(project, query) : empty("Not for this token", `It needs the scope ${scope} on this project.`),
    ],
  };
}
