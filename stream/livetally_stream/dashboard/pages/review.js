// The review queue. The item in hand stays as it was loaded, so that what is seen is what is set.

import { address, remember } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { confidence, count, estimateOf, hasOneClass, summary } from "../format.js";
import { askForGold, asGold, setGold, withdrawGold } from "../forms/gold.js";
import { pageSignal, region } from "../live.js";
import { button, card, empty, heading, link, text, toast } from "../parts.js";
import { patch } from "../patch.js";
import { answersCard, loadItem, picture, why } from "./answers.js";
import { marksOf, stateBadge } from "./items.js";
import { Queue } from "./queue.js";

const MOST_CHOICES = 9;

// The estimate, then each other answer, then the classes that no one gave.
function choicesOf({ kind, classes }, state) {
  const all = [
    { value: state.estimate, label: estimateOf(kind, state), note: "the estimate" },
    ...state.answers.map(({ value, annotator }) => ({ value, annotator, note: annotator })),
    ...(hasOneClass(kind) ? classes.map((value) => ({ value })) : []),
  ].filter(({ value }) => value != null).map((choice) => ({ ...choice, value: asGold(kind, choice.value) }));
  const alike = Map.groupBy(all, ({ value }) => JSON.stringify(value));
  return [...alike.values()].slice(0, MOST_CHOICES).map(([first, ...others]) => {
    const authors = [first, ...others].filter(({ annotator }) => annotator).length;
    return { label: summary(kind, first.value), ...first, ...(first.annotator && authors > 1 && { note: `${authors} answers` }) };
  });
}

class Review {
  node = el("div", { class: "stack", "data-whole": "true" });
  #place = 0;
  #item = null;
  #chosen = 0;
  #pinned = []; // what can be undone, the latest last
  #isBusy = false;
  #signal = pageSignal();

  constructor(project, first) {
    this.project = project;
    this.queue = new Queue(project, first);
    this.keys = {
      Enter: () => this.#accept(),
      e: () => this.#edit(),
      u: () => this.#undo(),
      ArrowRight: () => this.#item && this.open(this.#place + 1),
      ArrowLeft: () => this.#place > 0 && this.open(this.#place - 1, -1),
    };
    for (let at = 0; at < MOST_CHOICES; at++) this.keys[at + 1] = () => this.#choose(at);
  }

  // One thing at a time, so that a key never acts on an item that has yet to be seen.
  async press(key) {
    if (this.#isBusy) return;
    this.#isBusy = true;
    await Promise.resolve().then(this.keys[key]).catch((error) => toast(error.message));
    this.#isBusy = false;
  }

  async open(place, step = 1) {
    const id = await this.queue.at(place);
    const found = id && await loadItem(this.project, id).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (found === null) return this.open(place + step < 0 ? place + 1 : place + step); // it has been deleted
    if (this.#signal.aborted) return;
    [this.#place, this.#chosen] = [place, 0];
    this.#item = found && { ...found, choices: choicesOf(found.settings, found.state) };
    remember(address(this.project, "review", { id }));
    this.#draw();
  }

  #choose(at) {
    if (!this.#item?.choices[at]) return;
    this.#chosen = at;
    this.#draw();
  }

  async #accept() {
    const choice = this.#item?.choices[this.#chosen];
    if (!choice) return;
    await setGold(this.project, { item: this.#item.state.item, value: choice.value });
    await this.#goOn();
  }

  #edit() {
    if (!this.#item) return;
    const { settings, state, choices } = this.#item;
    askForGold(settings, state, choices[this.#chosen]?.value, () => this.#goOn());
  }

  async #goOn() {
    const { settings, state } = this.#item;
    this.#pinned.push({ place: this.#place, item: state.item, before: state.gold ? asGold(settings.kind, state.estimate) : null });
    toast(`Gold is set on ${state.item}. U undoes it.`);
    await this.open(this.#place + 1);
  }

  async #undo() {
    if (!this.#pinned.length) return;
    const { place, item, before } = this.#pinned.at(-1);
    await (before === null ? withdrawGold(this.project, item) : setGold(this.project, { item, value: before }));
    this.#pinned.pop();
    toast(`Undone on ${item}.`);
    await this.open(place);
  }

  #key(key, shown, label, isOff, attributes) {
    return button([el("kbd", { "aria-hidden": "true" }, shown), label], () => this.press(key),
      { "data-key": key, "aria-keyshortcuts": key, "aria-disabled": isOff && "true", ...attributes });
  }

  #draw() {
    const item = this.#item;
    const controls = el("div", { class: "row" },
      this.#key("Enter", "Enter", "Set as gold", !item?.choices.length, { class: "primary" }),
      this.#key("e", "E", "Edit", !item),
      this.#key("ArrowRight", "→", "Skip", !item, { repeats: true }),
      this.#key("ArrowLeft", "←", "Back", !this.#place, { repeats: true }),
      this.#key("u", "U", "Undo", !this.#pinned.length));
    patch(this.node, [controls, item ? this.#details(item) : card(null, empty("Nothing left to review", "No other item with answers is disputed or open."))]);
    dispatchEvent(new Event("redrawn"));
  }

  #details({ settings, state, choices }) {
    const choice = ({ label, note, annotator }, at) =>
      this.#key(String(at + 1), String(at + 1), [text(label), note && el("small", {}, note)], false,
        { "aria-pressed": String(at === this.#chosen), "data-annotator": annotator });
    return el("div", { class: "columns" },
      el("section", { class: "card" },
        el("div", { class: "row title", "aria-live": "polite" },
          el("h2", { class: "grow" }, link(address(this.project, "item", { id: state.item }), state.item)),
          stateBadge(state), marksOf(state), el("span", { class: "muted" }, `confidence ${confidence(state.confidence)}`)),
        picture(settings, state, choices[this.#chosen]?.value)),
      el("div", { class: "stack" }, card("Choose", el("div", { class: "row choices" }, choices.map(choice))), answersCard(settings, state), why(settings, state)));
  }
}

export function reviewPage(project, { id }) {
  const review = new Review(project, id);
  function onkeydown(event) {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const isTaken = event.target.closest(key === "Enter" ? "dialog, select, a, button:not([aria-pressed])" : "dialog, select");
    if (isTaken || !Object.hasOwn(review.keys, key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat || key.startsWith("Arrow")) review.press(key);
  }
  async function begin() {
    if ((await get([project])).kind === "pairwise") return false;
    if (!review.node.hasChildNodes()) await review.open(0);
    return true;
  }
  addEventListener("keydown", onkeydown, { signal: pageSignal() });
  const counts = (status) => `${count(status.disputed)} disputed and ${count(status.open)} open. The disputed come first, ${status.content?.contested ? "then the contested, " : ""}and then the least sure.`;
  const scores = () => card(null, empty("Scores are not reviewed", "To pin a comparison, open a competitor under Items."));
  return [
    heading("Review", region(() => get([project, "status"]), counts, { node: el("span", {}, " ") })),
    region(begin, (isReviewed) => (isReviewed ? review.node : scores()), { pause: Infinity }),
  ];
}
