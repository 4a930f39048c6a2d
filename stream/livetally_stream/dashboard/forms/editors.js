// An input for each kind of value. Each is {node, read, advice?, draw?, drag?, blank?}. `read` gives
// null while the value is incomplete, and `blank` is previewed then. `draw` takes the ends of a
// drag, and `drag` names the shape that is outlined meanwhile.

import { el } from "../dom.js";
import { listedLabels } from "../gold_values.js";
import { field, input, lines, linesIn, select, tick } from "./dialog.js";
import * as shapes from "./shape_editors.js";

const LABEL = "Known value";

const numbersIn = (typed) => typed.split(/[\s;]+|,\s+/).filter(Boolean).map(Number);

// A list would take its first choice in place of a value that it lacks, so it then starts blank.
function oneOf(choices, value) {
  const control = select("value", choices.includes(value) ? choices : [["", "Choose…"], ...choices], value);
  return { node: field(LABEL, control), read: () => control.value || null, advice: "Choose a value." };
}

// Free text, with suggestions.
function typed(suggestions, value, hint) {
  const control = input("value", { value, list: "suggestions" });
  const list = el("datalist", { id: "suggestions" }, [...new Set(suggestions)].map((each) => el("option", { value: each })));
  return { node: [field(LABEL, control, hint), list], read: () => control.value.trim() || null };
}

function someOf({ classes }, state, value) {
  const ticks = classes.map((name) => tick(null, name, { value: name, checked: value?.includes(name) }));
  const node = el("fieldset", { class: "row" }, el("legend", {}, LABEL), ticks);
  return { node, read: () => [...node.querySelectorAll(":checked")].map((box) => box.value) };
}

function listed(value, hint, least) {
  const control = lines("value", value ?? [], 8);
  return { node: field(LABEL, control, hint), read: () => (linesIn(control.value).length < least ? null : linesIn(control.value)) };
}

function number(settings, state, value) {
  const control = input("value", { type: "number", step: "any", value });
  return { node: field(LABEL, control), read: () => (control.value ? Number(control.value) : null) };
}

function vector(settings, state, value) {
  const control = el("textarea", { name: "value", rows: 3 }, value?.join(" "));
  function read() {
    const numbers = numbersIn(control.value);
    return numbers.length && numbers.every(Number.isFinite) ? numbers : null;
  }
  const advice = "Give numbers such as 1.5, with spaces between them.";
  return { node: field(LABEL, control, advice), read, advice };
}

function text(settings, state, value) {
  const control = el("textarea", { name: "value", rows: 5, dir: "auto" }, value);
  return { node: field(LABEL, control), read: () => control.value.trim() || null };
}

// Only its own `parse` knows the form of a custom kind, so anything but text is edited as it is stored.
function custom(settings, state, value) {
  if (typeof value === "number") return number(settings, state, value);
  if (value == null || typeof value === "string") return text(settings, state, value);
  const { node, read } = text(settings, state, JSON.stringify(value));
  function parsed() {
    try {
      return JSON.parse(read());
    } catch {
      return null;
    }
  }
  return { node, read: parsed, advice: "That is not JSON." };
}

const given = ({ answers }) => answers.map((answer) => answer.value);

function oneLabel(settings, state, value) {
  const labels = listedLabels(settings, state);
  return labels ? oneOf(labels, value) : typed(given(state), value);
}

const EDITORS = new Map(Object.entries({
  binary: oneLabel, categorical: oneLabel, ordinal: oneLabel, choice: oneLabel, multilabel: someOf, number, pairwise: number, vector, text,
  taxonomy: ({ classes }, state, value) => typed(classes ?? given(state), value, "A path, such as animal/bird/owl."),
  tags: (settings, state, value) => listed(value, "One tag on each line.", 0),
  ranking: (settings, state, value) => listed(value, "One option on each line, the best first.", 1),
  box: shapes.box, boxes: shapes.boxes, "labelled-boxes": shapes.labelledBoxes,
  keypoints: shapes.keypoints, mask: shapes.mask, spans: shapes.spans, points: shapes.points, segments: shapes.segments,
}));

export const editorFor = (settings, state, value) => (EDITORS.get(settings.kind) ?? custom)(settings, state, value);
