// The audit: items drawn at random, and answered with no sight of their estimates or answers.

import { address } from "../address.js";
import { call, route } from "../api.js";
import { el } from "../dom.js";
import { count, plural } from "../format.js";
import { ask, field, more, numberInput } from "../forms/dialog.js";
import { listedLabels } from "../gold_values.js";
import { metadataTable, subject } from "../pages/answers.js";
import { badge, card, empty, muted, text } from "../parts.js";
import { control } from "./screen.js";

const USUAL_SIZE = 150;
const MOST_BUTTONS = 30; // with more classes than this, the editor's list is quicker

export class AuditReview {
  isAudit = true;
  verbs = { accept: "Save", edit: "Answer" };
  aboutSkipped = "An audit that leaves out the hard items makes the estimates look better than they are.";
  #size = 0;
  #left = new Set();
  #isJustDrawn = false;

  constructor(project) {
    this.project = project;
  }

  // Listing an audit reads every item of the project, so it is left out where the result is known.
  async *pages() {
    const isFinished = this.#size > 0 && !this.#left.size;
    if (!this.#isJustDrawn && !isFinished) this.#take(await call("GET", route([this.project, "audits"])));
    this.#isJustDrawn = false;
    yield [...this.#left];
  }

  #take({ items, size }) {
    [this.#size, this.#left] = [size, new Set(items)];
  }

  // Someone else may be answering the same audit.
  stillNeeds({ item, audit }) {
    if (audit) this.#left.delete(item);
    return !audit;
  }

  noteGold(item, gold) {
    if (gold?.audit) this.#left.delete(item);
    else this.#left.add(item);
  }

  get #audited() {
    return this.#size - this.#left.size;
  }

  progress(session) {
    return this.#left.size > 0 && [
      `${count(this.#audited)} of ${count(this.#size)} audited `,
      control("Change the size", () => this.#askToDraw(session), { class: "quiet" }),
    ];
  }

  queryFor = () => ({ queue: "audit" });
  saved = (item) => `${item} is audited. U undoes it.`;

  // The order is the project's own, so it tells nothing of the answers.
  choicesOf({ settings, state }) {
    const listed = listedLabels(settings, state) ?? [];
    return listed.length > MOST_BUTTONS ? [] : listed.map((value) => ({ value, label: value }));
  }

  // The id is no link, since the item's page has the estimate. Metadata may hold a hint of the
  // answer too, so it is folded away.
  draw({ state: { item, audit, metadata } }, proposal, choices) {
    const shown = subject(metadata);
    return el("div", { class: "columns" },
      card(null,
        el("div", { class: "row title", "aria-live": "polite" }, el("h2", { class: "grow" }, text(item)), audit && badge("audited")),
        shown.length ? shown : muted("This item has no picture or text here, so look it up by its id."),
        Object.keys(metadata ?? {}).length > 0 && el("div", { "data-key": item }, more("Metadata", metadataTable(metadata)))),
      el("div", { class: "stack" }, choices));
  }

  ending(session) {
    const drawButton = (label) => control(label, () => this.#askToDraw(session), { class: "primary" });
    if (!this.#size) {
      return empty("No audit yet", el("p", {}, "Annotators can agree and still be wrong. Give the true values of some random items, to learn how often the estimates are right."),
        drawButton("Draw a sample"));
    }
    return empty("The audit is finished",
      el("p", {}, `It has ${plural(this.#size, "item")}. `, el("a", { href: address(this.project) }, "See its figures on the overview"), "."),
      drawButton("Draw more"));
  }

  #askToDraw(session) {
    const audited = this.#audited;
    const hint = audited
      ? `That includes the ${count(audited)} that are audited. Do not keep adding a few until a figure pleases you, or its interval will be too narrow.`
      : "150 items give the accuracy to within about 5 points. Checking a settle rule takes at least 60.";
    const size = numberInput("size", this.#left.size ? this.#size : audited + USUAL_SIZE, { min: audited + 1, step: 1, required: true });
    ask("Draw a sample", "Draw", field("Items in the audit", size, hint), async (values) => {
      const drawn = await call("POST", route([this.project, "audits"]), { body: { size: Number(values.size) } });
      if (!drawn.items.length) throw new Error(drawn.audited ? "Every item that has answers is audited already." : "No item has answers yet.");
      this.#take(drawn);
      this.#isJustDrawn = true;
      await session.listAgain();
      return `The draw has ${plural(drawn.items.length, "item")} to answer.`;
    });
  }
}
