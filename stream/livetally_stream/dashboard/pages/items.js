import { address } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { extent } from "../drawings/plotting.js";
import { interval } from "../drawings/scores.js";
import { count, estimateOf } from "../format.js";
import { Listing } from "../listing.js";
import { region } from "../live.js";
import { badge, card, empty, heading, link, meter, table, text } from "../parts.js";

export const stateBadge = (state) => badge(state.gold ? "gold" : state.state);
export const marksOf = (state) => ["audit", "tie", "predicted", "contested"].filter((mark) => state[mark]).flatMap((mark) => [" ", badge(mark)]);

const MOST_RANKED = 10_000;
const MOST_SEARCHED = 200_000; // the ids that the service looks at for a page
const ORDERS = { id: "By id.", score: "The highest scores come first.", confidence: "The least sure come first." };

function scoreColumns(items, groups) {
  const ends = extent([0, ...items.flatMap((row) => (row.estimate == null ? [] : [row.low, row.high]))]);
  return [
    { title: "95% interval", wide: true, cell: (row) => row.estimate != null && interval(row, ends) },
    groups > 1 && { title: "Group", number: true, cell: (row) => String(row.group ?? "–") },
  ];
}

export function itemsPage(project, query) {
  const listing = new Listing(project, "items", query);
  const about = el("span");
  // In a project too large to search at once, ids that start with the text are quick to find.
  async function filterFor(search, total) {
    const starts = search && total > MOST_SEARCHED && (await get([project, "items"], { prefix: search, limit: 1 })).items.length;
    return starts ? { prefix: search } : { search };
  }
  async function load() {
    const { state, search } = listing.query;
    const [{ kind }, status] = await Promise.all([get([project]), get([project, "status"])]);
    const isRanked = kind === "pairwise" && !state && status.items <= MOST_RANKED;
    const order = search ? "id" : isRanked ? "score" : "confidence";
    const filter = await filterFor(search, status.items);
    about.textContent = filter.prefix ? "The ids that start with that." : ORDERS[order];
    const found = await listing.read([project, "items"], { state, order, ...filter });
    return { kind, filtered: Boolean(state || search), groups: status.leaderboard?.groups, ...found };
  }
  function none(filtered, next) {
    if (next) return empty("None yet", `Each page looks at ${count(MOST_SEARCHED)} ids. Next goes on.`);
    if (filtered) return empty("No item matches", "Try another search or filter.");
    return empty("No items yet", "They appear with their first answer, or when they are registered.");
  }
  const render = ({ kind, filtered, groups, items, next, list }) => card(null,
    items.length
      ? table([
        { title: "Item", cell: (row) => link(address(project, "item", { id: row.item }), row.item) },
        { title: "Estimate", cell: (row) => [text(estimateOf(kind, row)), marksOf(row)] },
        ...(kind === "pairwise" ? scoreColumns(items, groups) : []),
        { title: "Confidence", wide: kind === "pairwise", cell: (row) => (row.estimate == null ? "–" : meter(row.confidence)) },
        { title: "Answers", number: true, wide: true, cell: (row) => count(row.n) },
        { title: "State", cell: stateBadge },
      ], items, { key: (row) => row.item, list })
      : none(filtered, next),
    listing.pager(next));
  function filters({ status }) {
    const labels = { items: "All", open: "Open", disputed: "Disputed", settled: "Settled", gold: "Gold" };
    const choices = Object.entries(labels).map(([name, label]) => [name === "items" ? "" : name, `${label} ${count(status[name])}`]);
    return listing.filter("state", Object.fromEntries(choices), { search: "" });
  }
  return [
    heading("Items", about),
    el("div", { class: "row" },
      region(async () => ({ state: listing.query.state, status: await get([project, "status"]) }), filters,
        { node: el("div", { class: "row grow" }, " ") }),
      listing.search("Search ids", { state: "" })),
    region(load, render),
  ];
}
