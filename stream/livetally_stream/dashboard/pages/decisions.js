// The feed of a project's decisions, newest first.

import { address } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { confidence, count, estimateOf } from "../format.js";
import { Listing } from "../listing.js";
import { region } from "../live.js";
import { badge, card, empty, heading, link, muted, table, text } from "../parts.js";
import { timeOf } from "../standing.js";

const CHANGES = { "": "All", settled: "Settled", corrected: "Corrected", confirmed: "Confirmed", disputed: "Disputed", reopened: "Reopened" };
const MEANINGS = {
  "": "An item is decided when it settles, is disputed or reopens, and when its settled estimate changes.",
  settled: "These items met the settle rule, or were given gold.",
  corrected: "These items stayed settled, but their estimates changed to the ones shown.",
  confirmed: "These items were settled, and gold then gave the same value.",
  disputed: "These items reached the most answers without settling.",
  reopened: "These items became open again, or were deleted.",
};

function estimateCell(kind, row) {
  if (row.state === "deleted") return el("span", { class: "muted" }, "deleted");
  return [text(estimateOf(kind, row)), row.gold && [" ", badge(row.audit ? "audit" : "gold")]];
}

function none({ change, next, hasRule }) {
  if (next) return empty("None among these", "Each page searches only so many decisions. Next goes further back.");
  if (change) return empty("No such decisions", "Try another filter.");
  return empty("No decisions yet", hasRule ? "They appear as items settle." : "This project has no settle rule, so only gold settles an item.");
}

export function decisionsPage(project, query) {
  const listing = new Listing(project, "decisions", query);
  async function load() {
    const { change = "" } = listing.query;
    const [{ kind, settle }, { deciding }, page] =
      await Promise.all([get([project]), get([project, "status"]), listing.read([project, "decisions"], { change })]);
    return { kind, hasRule: Boolean(settle), deciding, change, ...page };
  }
  const toItem = ({ item, state }) => (state === "deleted" ? text(item) : link(address(project, "item", { id: item }), item));
  const render = (found) => card(null,
    muted(MEANINGS[found.change]),
    !found.deciding && el("p", { class: "warning" }, "The project is being counted again, so new decisions wait for the next resync."),
    found.decisions.length
      ? table([
        { title: "Item", cell: toItem },
        { title: "Decision", cell: (row) => [badge(row.change), row.decision > 1 && el("span", { class: "muted whole" }, ` no. ${count(row.decision)}`)] },
        { title: "Estimate", cell: (row) => estimateCell(found.kind, row) },
        { title: "Confidence", number: true, wide: true, cell: (row) => (row.estimate == null ? "–" : confidence(row.confidence)) },
        { title: "Answers", number: true, wide: true, cell: (row) => count(row.n) },
        { title: "Logged", number: true, wide: true, cell: (row) => timeOf(row.time) },
      ], found.decisions, { key: (row) => `${row.decision} ${row.item}`, list: found.list })
      : none(found),
    listing.pager(found.next));
  return [heading("Decisions", "The newest come first, each with the item as it then was."), listing.filters("change", CHANGES), region(load, render)];
}
