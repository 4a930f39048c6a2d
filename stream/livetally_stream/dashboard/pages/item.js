import { address, go } from "../address.js";
import { route, send } from "../api.js";
import { el } from "../dom.js";
import { confidence, count, decimal, estimateOf, summary } from "../format.js";
import { ask } from "../forms/dialog.js";
import { askForGold, pinPair, withdrawGold } from "../forms/gold.js";
import { region } from "../live.js";
import { button, card, heading, table, text, tile } from "../parts.js";
import { may } from "../session.js";
import { answersCard, loadItem, picture, why } from "./answers.js";
import { marksOf, stateBadge } from "./items.js";

function askToDelete(project, item) {
  ask(`Delete ${item}?`, "Delete", el("p", {}, "Its answers, gold and metadata go with it."), async () => {
    const { status } = await send("DELETE", route([project, "items", item]));
    if (status === 202) throw new Error("It is stored, but no worker has counted it. The item will go when one does.");
    await go(address(project, "items"));
    return "The item is deleted.";
  });
}

function pairs(title, columns, rows) {
  return rows.length > 0 && card(title, table(columns.map((name, at) => ({ title: name, cell: (row) => text(row[at]) })), rows));
}

function render({ settings, state }) {
  const { project, kind } = settings;
  const mayWrite = may("write", project);
  const useAsGold = (row) =>
    button("Use as gold", () => (row.left ? pinPair(project, row) : askForGold(settings, state, row.value)), { class: "quiet" });
  const drawn = picture(settings, state);
  return [
    heading(state.item, [stateBadge(state), marksOf(state)], mayWrite && [
      button("Set gold", () => askForGold(settings, state, state.estimate), { class: "primary" }),
      state.gold && button("Withdraw gold", () => withdrawGold(project, state.item)),
      button("Delete", () => askToDelete(project, state.item), { class: "danger" }),
    ]),
    el("div", { class: "tiles" },
      tile("Estimate", text(estimateOf(kind, state)), state.gold ? "known" : `by ${settings.method}`),
      state.low != null && tile("Interval", `${decimal(state.low)} to ${decimal(state.high)}`, "95%"),
      tile("Confidence", state.estimate == null ? "–" : confidence(state.confidence), "from 0 to 1"),
      tile("Answers", count(state.n), "in force")),
    el("div", { class: "columns" },
      el("div", { class: "stack" }, drawn.length > 0 && card("Answers and estimate", drawn), state.estimate != null && why(settings, state)),
      el("div", { class: "stack" },
        answersCard(settings, state, mayWrite && useAsGold),
        pairs("Set aside", ["Annotator", "Reason"], (state.set_aside ?? []).map((odd) => [odd.annotator, odd.reason])),
        pairs("Metadata", ["Field", "Value"], Object.entries(state.metadata ?? {}).map(([name, value]) => [name, summary("", value).replace(/^(data:[^,]*,).+/s, "$1…")])))),
  ];
}

export const itemPage = (project, { id = "" }) => region(() => loadItem(project, id), render);
