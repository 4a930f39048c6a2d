// The controls for how a file is read. There is one for each of the command's options.

import { el } from "../dom.js";
import { field, input, lines, linesIn, more, numberInput, row, select, tick } from "./dialog.js";
import { Picker } from "./picker.js";

const AUTOMATIC = ["", "Automatic"];
const EVERY_QUESTION = "\0all";

// Each has a label, and the settings of its Picker. Those in FIELDS are always in view.
const FIELDS = {
  item_column: ["Item", { several: true, none: "None: number the rows" }],
  left_column: ["Left"],
  right_column: ["Right"],
  annotator_column: ["Annotator", { none: "None: each row is someone else's" }],
  value_column: ["Answer"],
  time_column: ["Time"],
};
const PARTS = { question: ["Question"], sheet: ["Sheet"] };
const OTHER_COLUMNS = {
  ignore_column: ["Columns to ignore", { several: true, blank: "None" }],
  keep_column: ["Columns to keep", { several: true }],
  question_column: ["Question column", { none: "None: it is all one question" }],
  context_column: ["Context columns", { several: true, none: "None: keep only the latest" }],
};
export const LAYOUTS = { wide: "A column for each annotator", raters_in_rows: "A row for each annotator", counts: "Counts of votes" };
export const CHOICES = {
  separator: ["Separator", [[",", "Comma"], [";", "Semicolon"], ["\t", "Tab"], ["|", "Bar"], [" ", "Space"], [":", "Colon"]]],
  decimal: ["Decimal mark", [[".", "Point"], [",", "Comma"]]],
  date_order: ["Dates", [["dmy", "Day first"], ["mdy", "Month first"], ["ymd", "Year first"]]],
  anonymous: ["Anonymous volunteers", [["address", "One for each address"], ["drop", "Left out"]]],
  box_format: ["A box's numbers", [["xyxy", "Two corners"], ["xywh", "A corner and the size"], ["cxcywh", "The centre and the size"]]],
};
const TYPED = { answered_by: "All answered by", encoding: "Encoding", label: "Only marks labelled" };
const LISTS = {
  missing: "Values that mean no answer", workflow_version: "Workflow versions", point: "Names of keypoints", style: "Styles to correct for",
};
export const TICKS = {
  no_header: "It has no header", unquoted: "Quotes are ordinary text", accepted_as_gold: "Reviewed answers are gold",
  keep_empty: "Last empty answers count", keep_placeholders: "NA and -99 count among numbers",
};
const PICKED = { ...FIELDS, ...PARTS, ...OTHER_COLUMNS };

// The label of each option's control.
export const LABELS = {
  ...Object.fromEntries(Object.entries({ ...PICKED, ...CHOICES }).map(([name, [label]]) => [name, label])),
  ...LAYOUTS, ...TYPED, ...LISTS, ...TICKS, point_radius: "Radius of points",
};

export class ReadingControls {
  #pickers = Object.fromEntries(Object.entries(PICKED).map(([name, [label, how]]) => [name, new Picker(name, label, how)]));
  #nodesOf = (table) => Object.keys(table).map((name) => this.#pickers[name].node);

  #advised = el("span");
  #rare = more(["More ways to read it", this.#advised],
    el("div", { class: "field-grid" },
      this.#nodesOf(OTHER_COLUMNS),
      Object.entries(CHOICES).map(([name, [label, choices]]) => field(label, select(name, [AUTOMATIC, ...choices]))),
      Object.entries(TYPED).map(([name, label]) => field(label, input(name))),
      field(LABELS.point_radius, numberInput("point_radius", null, { min: 0.001, max: 1e6 }))),
    el("div", { class: "field-grid" }, Object.entries(LISTS).map(([name, label]) => field(label, lines(name, [], 2), "One on each line."))),
    el("div", { class: "row" }, Object.entries(TICKS).map(([name, label]) => tick(name, label))));

  node = el("fieldset", { class: "stack" },
    row(this.#nodesOf(FIELDS), field("Layout", select("layout", [AUTOMATIC, ...Object.entries(LAYOUTS)])), this.#nodesOf(PARTS)),
    this.#rare);

  get wantsEveryQuestion() {
    return this.#pickers.question.values[0] === EVERY_QUESTION;
  }

  // The parameters of an upload, as pairs of a name and a value. Some values are empty on purpose.
  get parameters() {
    const control = (name) => this.node.elements[name];
    const filled = (name) => (control(name).value ? [[name, control(name).value]] : []);
    return [
      ...Object.entries(this.#pickers).flatMap(([name, { values }]) => values.map((value) => [name, value])),
      ...Object.keys({ ...CHOICES, ...TYPED, point_radius: true }).flatMap(filled),
      ...Object.keys(LISTS).flatMap((name) => linesIn(control(name).value).map((value) => [name, value])),
      ...Object.keys(TICKS).filter((name) => control(name).checked).map((name) => (name === "keep_placeholders" ? ["missing", ""] : [name, true])),
      ...filled("layout").map(([, layout]) => [layout, true]),
    ].filter(([, value]) => value !== EVERY_QUESTION);
  }

  // Offers what a preview found in the file.
  suit({ header, nested, columns, questions, sheets, kind }) {
    const names = [...header, ...nested];
    const unused = kind === "pairwise" ? ["item_column"] : ["left_column", "right_column"];
    for (const name of Object.keys(FIELDS)) {
      const found = Object.keys(columns).filter((role) => `${role.split(":")[0]}_column` === name).map((role) => columns[role]);
      this.#pickers[name].offer(names, { found: this.#pickers[name].values.length ? "" : found.join(" and "), isUseful: !unused.includes(name) });
    }
    for (const name of Object.keys(OTHER_COLUMNS)) this.#pickers[name].offer(names);
    this.#pickers.question.offer([[EVERY_QUESTION, "All of them"], ...questions], { isUseful: questions.length > 1 });
    this.#pickers.sheet.offer([["all", "All the sheets"], ...sheets], { isUseful: sheets.length > 1 });
  }

  // Shows where to find the controls that a message names.
  reveal(message) {
    const isNamed = (name) => message.includes(`“${LABELS[name]}”`);
    for (const [name, picker] of Object.entries(this.#pickers)) if (isNamed(name)) picker.node.hidden = false;
    const folded = [...this.#rare.querySelectorAll("[name]")].map(({ name }) => name).filter(isNamed);
    this.#advised.textContent = folded.length ? `, such as ${folded.map((name) => `“${LABELS[name]}”`).join(" and ")}` : "";
  }

  reset() {
    for (const control of this.node.elements) Object.assign(control, control.type === "checkbox" ? { checked: false } : { value: "" });
    for (const picker of Object.values(this.#pickers)) picker.reset();
  }
}
