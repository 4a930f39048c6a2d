// The controls for how a file is read, and the preview that follows them.

import { el, show } from "../dom.js";
import { comparison, count, plural, summary } from "../format.js";
import { muted, scroller, table, text } from "../parts.js";
import { field, input, more, options, row, select, tick } from "./dialog.js";

const AUTOMATIC = ["", "Automatic"];
const COLUMNS = { item: "Item", annotator: "Annotator", value: "Answer", time: "Time", left: "Left", right: "Right" };
const LAYOUTS = { wide: "A column for each annotator", raters_in_rows: "A row for each annotator", counts: "Counts of votes" };
const CHOICES = {
  separator: ["Separator", [[",", "Comma"], [";", "Semicolon"], ["\t", "Tab"], ["|", "Bar"], [" ", "Space"]]],
  decimal: ["Decimal mark", [[".", "Point"], [",", "Comma"]]],
  date_order: ["Dates", [["dmy", "Day first"], ["mdy", "Month first"], ["ymd", "Year first"]]],
  anonymous: ["Anonymous volunteers", [["address", "One for each address"], ["drop", "Left out"]]],
  box_format: ["A box's numbers", [["xyxy", "Two corners"], ["xywh", "A corner and the size"], ["cxcywh", "The centre and the size"]]],
};
const TYPED = {
  encoding: "Encoding", answered_by: "All answered by", question_column: "Question column",
  label: "Only marks labelled", point_radius: "Radius of points",
};
const LISTS = {
  missing: "Values that mean no answer", ignore_column: "Columns to ignore", keep_column: "Columns to keep",
  workflow_version: "Workflow versions", point: "Names of keypoints",
  context_column: "Context columns", style: "Styles to correct for",
};
const TICKS = {
  no_header: "It has no header", unquoted: "Quotes are ordinary text", accepted_as_gold: "Reviewed answers are gold",
  keep_empty: "Last empty answers count",
};
const LABELS = {
  ...Object.fromEntries(Object.entries(COLUMNS).map(([name, label]) => [`${name}_column`, label])),
  ...Object.fromEntries(Object.entries(CHOICES).map(([name, [label]]) => [name, label])),
  ...LAYOUTS, ...TYPED, ...LISTS, ...TICKS, question: "Question", sheet: "Sheet", kind: "Kind", classes: "Classes",
};

// The service's messages name the command's flags. Here each has a control.
export const inPlainWords = (message) =>
  message.replace(/--([a-z-]+)/g, (flag, name) => (Object.hasOwn(LABELS, (name = name.replaceAll("-", "_"))) ? `“${LABELS[name]}”` : flag));

// The form's values, as the parameters of an upload.
export function readingIn(form) {
  const single = Object.keys(LABELS).filter((name) => !["kind", "classes"].includes(name)).map((name) => [name, form[name]]);
  const lists = Object.keys(LISTS).map((name) => [name, form[name].split(",").map((part) => part.trim())]);
  return { ...Object.fromEntries([...single, ...lists]), ...(form.layout && { [form.layout]: true }), gold: form.gold };
}

export class ReadingControls {
  #selects = Object.fromEntries([...Object.keys(COLUMNS).map((name) => `${name}_column`), "question", "sheet"]
    .map((name) => [name, select(name, [AUTOMATIC])]));

  node = el("div", { class: "stack" },
    row(Object.entries(this.#selects).map(([name, control]) => field(LABELS[name], control)),
      field("Layout", select("layout", [AUTOMATIC, ...Object.entries(LAYOUTS)]))),
    more("More ways to read it",
      el("div", { class: "field-grid" },
        Object.entries(CHOICES).map(([name, [label, choices]]) => field(label, select(name, [AUTOMATIC, ...choices]))),
        Object.entries(TYPED).map(([name, label]) => field(label, input(name))),
        Object.entries(LISTS).map(([name, label]) => field(label, input(name, { placeholder: "one, another" })))),
      el("div", { class: "row" }, Object.entries(TICKS).map(([name, label]) => tick(name, label)))));

  // Offers what the file turned out to have. A choice that it lacks is dropped.
  suit({ header, columns, questions, sheets, kind }) {
    const offer = (name, choices, isShown, found) => {
      const control = this.#selects[name];
      show(control, options([["", found ? `${found} (found)` : "Automatic"], ...choices], control.value));
      control.parentNode.hidden = !isShown;
    };
    const unused = kind === "pairwise" ? ["item"] : ["left", "right"];
    for (const name of Object.keys(COLUMNS)) offer(`${name}_column`, header, !unused.includes(name), columns[name]);
    const kept = (name, found) => [...new Set([...found, this.#selects[name].value].filter(Boolean))];
    offer("question", kept("question", questions), questions.length > 1 || this.#selects.question.value);
    offer("sheet", kept("sheet", sheets), sheets.length > 1);
  }

  forgetChoices() {
    for (const control of Object.values(this.#selects)) control.value = "";
  }
}

const firstRows = ({ header, rows }) => header.length > 0 &&
  scroller("The file's first rows", table(header.map((title, at) => ({ title: title || "(no name)", cell: (cells) => text(cells[at].slice(0, 60)) })), rows));

const firstRecords = ({ kind, records }) => scroller("The first records", table([
  kind !== "pairwise" && { title: "Item", cell: (it) => text(it.item) },
  { title: "Annotator", cell: (it) => text(it.annotator ?? "gold") },
  { title: "Answer", cell: (it) => text(it.retract ? "retracted" : it.left ? comparison(it) : summary(kind, it.value)) },
], records));

export function previewOf(found) {
  if (found.problem) return [el("h3", {}, "The file"), firstRows(found)];
  const { accepted, rejected, faults, notes } = found;
  return [
    el("h3", {}, `${plural(accepted, "record")} will be taken${rejected ? `, and ${count(rejected)} left out` : ""}`),
    found.records.length > 0 && firstRecords(found),
    notes.map((note) => muted(inPlainWords(note))),
    faults.slice(0, 3).map((fault) => el("p", { class: "warning" }, inPlainWords(fault))),
    found.header.length > 0 && more("The file's first rows", firstRows(found)),
  ];
}
