// A pairwise project's competitors: their ranks, and the chance that each beats each other.

import { address } from "../address.js";
import { get } from "../api.js";
import { shadedTable } from "../charts.js";
import { el } from "../dom.js";
import { extent } from "../drawings/plotting.js";
import { interval } from "../drawings/scores.js";
import { count, decimal, percent, shortened } from "../format.js";
import { Listing } from "../listing.js";
import { region } from "../live.js";
import { card, empty, heading, link, muted, table, text } from "../parts.js";
import { pinnedPairs } from "./pinned_pairs.js";

const PAUSE_MS = 3000; // putting the competitors in order reads them all
const CHANCES = { "": "Wins a vote", is_better: "Is truly better" };
const MEANINGS = {
  wins: "The chance that the row's competitor wins one more comparison with the column's. A tie is half a win.",
  is_better: "The chance that the row's true score is higher than the column's.",
};

const span = (low, high, format) => (low === high ? format(low) : `${format(low)} to ${format(high)}`);

function ranking(project, { items, before, groups, list }) {
  const ends = extent([0, ...items.flatMap((row) => [row.low, row.high])]);
  return table([
    { title: "Place", cell: (row) => count(before + items.indexOf(row) + 1) },
    { title: "Competitor", cell: (row) => link(address(project, "item", { id: row.item }), row.item) },
    { title: "Score", number: true, cell: (row) => [decimal(row.estimate), el("small", { class: "muted whole" }, span(row.low, row.high, decimal))] },
    { title: "95% interval", wide: true, cell: (row) => interval(row, ends) },
    { title: "Rank", number: true, cell: (row) => el("span", { class: "whole" }, row.best_rank ? span(row.best_rank, row.worst_rank, count) : "–") },
    groups > 1 && { title: "Group", number: true, cell: (row) => String(row.group ?? "–") },
    { title: "Votes", number: true, wide: true, cell: (row) => count(row.n) },
  ], items, { key: (row) => row.item, list });
}

// The columns are headed by place, since names would make the table too wide.
function matrix({ items, before, chances, figure }) {
  const byPair = new Map(chances.map((it) => [JSON.stringify([it.item, it.opponent]), it[figure]]));
  const names = shortened(items.map((it) => it.item), 20);
  const headers = (label) => items.map(({ item }, at) => ({ title: item, label: label(before + at + 1, names[at]) }));
  return shadedTable("Chances", headers((place, name) => `${place}. ${name}`), headers(String), (row, column) => {
    const [{ item }, { item: opponent }] = [items[row], items[column]];
    const share = byPair.get(JSON.stringify([item, opponent]));
    return share != null && { share, label: share > 0.995 ? ">99%" : share < 0.005 ? "<1%" : percent(share), title: `${item} against ${opponent}` };
  });
}

const styles = (style) => Object.keys(style).length > 0 && card("Style",
  table([
    { title: "Style", cell: ([name]) => text(name) },
    { title: "Effect", number: true, cell: ([, it]) => decimal(it.value) },
    { title: "95% interval", number: true, cell: ([, it]) => span(it.low, it.high, decimal) },
  ], Object.entries(style)),
  muted("What a side gains, as a score, when the other side has none of a style. The scores are corrected for these effects."));

export function ranksPage(project, query) {
  const listing = new Listing(project, "ranks", query);
  async function load() {
    const [{ leaderboard }, page] = await Promise.all([get([project, "status"]), listing.read([project, "items"], { order: "score" })]);
    const items = page.items.filter((it) => it.estimate != null);
    const { chances } = items.length > 1 ? await get([project, "chances"], { item: items.map((it) => it.item) }) : { chances: [] };
    const figure = listing.query.chance === "is_better" ? "is_better" : "wins";
    return { ...page, ...leaderboard, items, chances, figure, before: listing.rowsBefore };
  }
  const render = (found) => [
    card(null,
      found.items.length
        ? [ranking(project, found), muted("Rank is the range that the intervals allowed at the last resync. A lead of 1 in score wins 73% of the time.",
          found.groups > 1 && " Scores, ranks and chances mean something only within a group, since the groups were never compared.")]
        : empty("No scores here", "A competitor gets its score with its first comparison."),
      listing.pager(found.next)),
    found.chances.length > 0 && el("section", { class: "card chances", "data-key": "Chances" },
      el("div", { class: "row title" }, el("h2", { class: "grow" }, "Chances"), el("div", { class: "row" }, listing.switches("chance", CHANCES))),
      matrix(found), muted(MEANINGS[found.figure])),
    styles(found.style ?? {}),
  ];
  return [
    heading("Ranks", "The competitors, best first."),
    region(load, render, { pause: PAUSE_MS }),
    region(() => get([project, "gold-pairs"]), ({ pairs }) => pinnedPairs(project, pairs), { node: el("div", { class: "contents" }, " ") }),
  ];
}
