import { address, go } from "../address.js";
import { get, route, send } from "../api.js";
import { el } from "../dom.js";
import { confidence, count, decimal, estimateOf } from "../format.js";
import { ask } from "../forms/dialog.js";
import { askForGold, askToPin } from "../forms/gold.js";
import { changeShownGold } from "../gold_changes.js";
import { region } from "../live.js";
import { button, card, heading, table, text, tile } from "../parts.js";
import { may } from "../session.js";
import { answersCard, loadItem, metadataTable, picture, why } from "./answers.js";
import { itemDecisions } from "./item_decisions.js";
import { marksOf, stateBadge } from "./items.js";
import { pinnedPairs } from "./pinned_pairs.js";

function askToDelete(project, item) {
  ask(`Delete ${item}?`, "Delete", el("p", {}, "Its answers, gold and metadata go with it."), async () => {
    const { status } = await send("DELETE", route([project, "items", item]));
    if (status === 202) throw new Error("It is stored, but no worker has counted it. The item will go when one does.");
    await go(address(project, "items"));
    return "The item is deleted.";
  });
}

const setAside = (answers) => answers?.length > 0 && card("Set aside", table([
  { title: "Annotator", cell: ({ annotator }) => text(annotator) },
  { title: "Reason", cell: ({ reason }) => text(reason) },
], answers));

async function load(project, item) {
  const found = await loadItem(project, item);
  const { pairs = [] } = found.settings.kind === "pairwise" ? await get([project, "gold-pairs"], { item }) : {};
  return { ...found, pairs };
}

function render({ settings, state, pairs }, decisions) {
  const { project, kind } = settings;
  const mayWrite = may("write", project);
  const useAsGold = (row) =>
    button("Use as gold", () => (row.left ? askToPin(project, row) : askForGold(settings, state, row.value)), { class: "quiet" });
  const drawn = picture(settings, state);
  return [
    heading(state.item, [stateBadge(state), marksOf(state)], mayWrite && [
      button("Set gold", () => askForGold(settings, state, state.estimate), { class: "primary" }),
      state.gold && button("Withdraw gold", () => changeShownGold(settings, state, null)),
      button("Delete", () => askToDelete(project, state.item), { class: "danger" }),
    ]),
    el("div", { class: "tiles" },
      tile("Estimate", text(estimateOf(kind, state)), state.gold ? "known" : `by ${settings.method}`),
      state.low != null && tile("Interval", `${decimal(state.low)} to ${decimal(state.high)}`, "95%"),
      tile("Confidence", state.estimate == null ? "–" : confidence(state.confidence), "from 0 to 1"),
      tile("Answers", count(state.n), "in force")),
    el("div", { class: "columns" },
      el("div", { class: "stack" }, drawn.length > 0 && card("Answers and estimate", drawn), state.estimate != null && why(settings, state), decisions),
      el("div", { class: "stack" },
        pinnedPairs(project, pairs),
        answersCard(settings, state, mayWrite && useAsGold),
        setAside(state.set_aside),
        Object.keys(state.metadata ?? {}).length > 0 && card("Metadata", metadataTable(state.metadata)))),
  ];
}

export function itemPage(project, { id = "" }) {
  const decisions = itemDecisions(project, id.trim());
  return region(() => load(project, id), (found) => render(found, decisions));
}
