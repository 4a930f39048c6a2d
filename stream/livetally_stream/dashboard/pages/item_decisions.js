// One item's decisions and corrections, newest first.

import { get } from "../api.js";
import { el } from "../dom.js";
import { confidence, count, estimateOf } from "../format.js";
import { region } from "../live.js";
import { badge, button, card, muted, table, text } from "../parts.js";
import { timeOf } from "../standing.js";

const AT_ONCE = 20;

function render(kind, decisions, readEarlier) {
  // A decision lists only its new estimate, so a correction's old one comes from the decision before.
  function estimateCell(row) {
    if (row.estimate == null) return "–";
    const before = row.change === "corrected" && decisions.find(({ decision }) => decision === row.decision - 1);
    return [
      text(estimateOf(kind, row)), row.gold && [" ", badge(row.audit ? "audit" : "gold")],
      before && el("small", { class: "muted" }, "was ", text(estimateOf(kind, before))),
    ];
  }
  return card("Decisions",
    decisions.length > 0 && table([
      { title: "No.", number: true, cell: (row) => count(row.decision) },
      { title: "Decision", cell: (row) => badge(row.change) },
      { title: "Estimate", cell: estimateCell },
      { title: "Confidence", number: true, wide: true, cell: (row) => (row.estimate == null ? "–" : confidence(row.confidence)) },
      { title: "When", number: true, cell: (row) => timeOf(row.time) },
    ], decisions),
    !decisions.length && muted(readEarlier ? "This item's are not among the project's latest." : "None yet. An item is decided when it settles or is disputed."),
    readEarlier && el("div", { class: "row end pager" }, button("Look further back", readEarlier)));
}

// The service searches the whole project's decisions for these, so they are read again only when
// the item has a new one.
export function itemDecisions(project, item) {
  let found = { latest: 0, decisions: [], next: null };
  async function read({ latest, decisions, next: cursor }) {
    const limit = Math.min(AT_ONCE, latest - decisions.length); // so the search ends at the item's first
    const page = await get([project, "decisions"], { item, limit, cursor });
    const all = [...Map.groupBy([...decisions, ...page.decisions], (it) => it.decision).values()].map(([once]) => once);
    found = { latest, decisions: all, next: all.length < latest ? page.next : null };
  }
  async function load() {
    const [{ kind }, { decision = 0 }] = await Promise.all([get([project]), get([project, "items", item])]);
    if (decision > found.latest) await read({ latest: decision, decisions: [] });
    return { kind, ...found };
  }
  return region(load, ({ kind, decisions, next }) => render(kind, decisions, next && (() => read(found))),
    { node: el("div", { "data-whole": "true" }) });
}
