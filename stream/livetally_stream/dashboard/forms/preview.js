// Asks the service how it would read some files, and shows what it found.

import { postFile, route } from "../api.js";
import { el } from "../dom.js";
import { comparison, count, plural, summary } from "../format.js";
import { muted, scroller, table, text } from "../parts.js";
import { more } from "./dialog.js";
import { inPlainWords } from "./wording.js";

const ABSENT = "0-preview-of-a-new-project"; // any name will do, since nothing is stored
const NOTHING_FOUND = { header: [], nested: [], columns: {}, questions: [], sheets: [], why: "" };

// Remembers each answer, so that a large file is not sent again for a reading that has been seen.
export class Previews {
  #chooser;
  #known = new Map();

  constructor(chooser) {
    this.#chooser = chooser;
  }

  // With no project, it is for a new one. A failure is given as the preview's `problem`.
  async of(project, parameters, signal) {
    const url = `${route([project ?? ABSENT, "preview"])}?${new URLSearchParams(parameters)}`;
    const known = this.#known;
    const found = known.get(url) ?? await this.#chooser.body().then((body) => postFile(url, body, signal))
      .then((answer) => known.set(url, answer).get(url), (error) => ({ ...NOTHING_FOUND, problem: error.message }));
    signal.throwIfAborted();
    return found;
  }

  forget() {
    this.#known = new Map();
  }
}

const firstRows = ({ header, rows }) =>
  scroller("The file's first rows", table(header.map((title, at) => ({ title: title || "(no name)", cell: (cells) => text(cells[at].slice(0, 60)) })), rows));

const firstRecords = ({ kind, records }) => scroller("The first records", table([
  kind !== "pairwise" && { title: "Item", cell: (it) => text(it.item) },
  { title: "Annotator", cell: (it) => text(it.annotator ?? (it.audit ? "audit" : "gold")) },
  { title: "Answer", cell: (it) => text(it.retract ? "retracted" : it.left ? comparison(it) : summary(kind, it.value)) },
], records));

export const countsOf = ({ accepted, rejected }) => `${plural(accepted, "record")} will be taken${rejected ? `, and ${count(rejected)} left out` : ""}`;

export function previewOf(found) {
  if (found.problem) return found.header.length > 0 && [el("h3", {}, "The file"), firstRows(found)];
  return [
    el("h3", {}, countsOf(found)),
    found.records.length > 0 && firstRecords(found),
    found.notes.map((note) => muted(inPlainWords(note))),
    found.faults.slice(0, 3).map((fault) => el("p", { class: "warning" }, inPlainWords(fault))),
    found.header.length > 0 && more("The file's first rows", firstRows(found)),
  ];
}
