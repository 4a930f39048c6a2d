// The review of unsure items: the disputed, those whose features contest their answers, and then
// the open ones, each least sure first.

import { address } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { confidence, count, estimateOf, summary } from "../format.js";
import { asGold, listedLabels } from "../gold_values.js";
import { answersCard, picture, why } from "../pages/answers.js";
import { marksOf, stateBadge } from "../pages/items.js";
import { card, empty, link } from "../parts.js";
import { CHOICES_WITH_KEYS } from "./screen.js";

const LISTS = [{ state: "disputed" }, { contested: true }, { state: "open", answered: true }];
const [SHORTEST_PAGE, LONGEST_PAGE] = [50, 1000];

export class UnsureReview {
  isAudit = false;
  verbs = { accept: "Set as gold", edit: "Edit" };
  aboutSkipped = "No other item with answers is disputed or open.";

  constructor(project) {
    this.project = project;
  }

  // Yields lists of ids. The more items have been offered, the longer a page must be to hold new ones.
  async *pages(offered) {
    const limit = Math.min(SHORTEST_PAGE + offered, LONGEST_PAGE);
    for (const list of LISTS) {
      let cursor = "";
      do {
        // After a restart the service refuses the cursor, and the list starts again.
        const page = await get([this.project, "items"], { ...list, limit, cursor })
          .catch((error) => (error.status === 409 && cursor ? { items: [], next: "" } : Promise.reject(error)));
        yield page.items.filter(this.stillNeeds).map(({ item }) => item);
        cursor = page.next;
      } while (cursor != null);
    }
  }

  stillNeeds = ({ gold, state, contested }) => !gold && (state !== "settled" || contested);
  queryFor = (id) => ({ id });
  saved = (item) => `Gold is set on ${item}. U undoes it.`;
  ending = () => empty("Nothing left to review", "No item with answers is disputed or open. Any that becomes so will appear here.");

  // The estimate, then each other answer, then the classes or options that no one gave.
  choicesOf({ settings, state }) {
    const { kind } = settings;
    const all = [
      { value: state.estimate, label: estimateOf(kind, state), note: state.gold ? "the gold" : "the estimate" },
      ...state.answers.map(({ value, annotator }) => ({ value, annotator, note: annotator })),
      ...(listedLabels(settings, state) ?? []).map((value) => ({ value })),
    ].filter(({ value }) => value != null).map((choice) => ({ ...choice, value: asGold(settings, state, choice.value) }));
    const alike = Map.groupBy(all, ({ value }) => JSON.stringify(value));
    return [...alike.values()].slice(0, CHOICES_WITH_KEYS).map(([first, ...others]) => {
      const authors = [first, ...others].filter(({ annotator }) => annotator).length;
      return { label: summary(kind, first.value), ...first, ...(first.annotator && authors > 1 && { note: `${count(authors)} answers` }) };
    });
  }

  draw({ settings, state }, proposal, choices) {
    return el("div", { class: "columns" },
      card(null,
        el("div", { class: "row title", "aria-live": "polite" },
          el("h2", { class: "grow" }, link(address(this.project, "item", { id: state.item }), state.item)),
          stateBadge(state), marksOf(state), el("span", { class: "muted" }, `confidence ${confidence(state.confidence)}`)),
        picture(settings, state, proposal)),
      el("div", { class: "stack" }, choices, answersCard(settings, state), why(settings, state)));
  }
}
