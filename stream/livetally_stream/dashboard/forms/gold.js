// The dialogs that ask for a known value.

import { el, show } from "../dom.js";
import { blinded } from "../drawings/blinding.js";
import { drawable } from "../drawings/dragging.js";
import { comparison, plural } from "../format.js";
import { changeShownGold, pinPair } from "../gold_changes.js";
import { asGold } from "../gold_values.js";
import { picture, subject } from "../pages/answers.js";
import { muted } from "../parts.js";
import { ask, tick } from "./dialog.js";
import { editorFor } from "./editors.js";

const SIZES = { vector: (value) => value.length, keypoints: (value) => value.length, mask: (value) => value.size.join(" × ") };

function warningFor(kind, { answers }, value) {
  if (!answers.length) return null;
  const misfits = SIZES[kind] ? answers.filter((answer) => SIZES[kind](answer.value) !== SIZES[kind](value)) : [];
  if (misfits.length) {
    return `Its size is ${SIZES[kind](value)}, but the answers' is ${SIZES[kind](misfits[0].value)}. ${plural(misfits.length, "answer")} would be set aside.`;
  }
  const unknown = kind === "ranking" ? value.filter((option) => !answers.some((answer) => answer.value.includes(option))) : [];
  return unknown.length ? `No answer ranks “${unknown.join("”, “")}”.` : null;
}

// `save` gets the value, and gives a message. For an audit, the dialog shows neither the estimate
// nor the answers.
export function askForGold(settings, state, suggestion, { save = (value) => changeShownGold(settings, state, value), isAudit = false } = {}) {
  const { kind } = settings;
  const shown = isAudit ? blinded(kind, state) : state;
  const editor = editorFor(settings, shown, suggestion == null ? shown.start : asGold(settings, state, suggestion));
  const warning = el("div", { class: "warning", role: "status" });
  const preview = editor.draw ? drawable(editor.drag, ondraw) : el("div");
  function ondraw(from, to) {
    editor.draw(from, to);
    update();
  }
  function update() {
    const value = editor.read();
    const words = value != null && warningFor(kind, state, value);
    if (warning.dataset.words !== String(words)) show(warning, words && [el("p", {}, words), tick("anyway", "Set it anyway")]);
    warning.dataset.words = words;
    // Only a value that marks the item is worth drawing with no answers beside it.
    const isDrawn = kind !== "pairwise" && (!isAudit || "blank" in editor);
    show(preview, isDrawn ? picture(settings, shown, value ?? editor.blank) : subject(state.metadata));
  }
  update();
  ask(isAudit ? `Audit ${state.item}` : `Set gold on ${state.item}`, isAudit ? "Save" : "Set gold", [
    muted("The known value pins this item, and rates everyone who answers it."),
    el("div", { class: "columns" }, el("div", { class: "stack", oninput: update }, editor.node, warning), preview),
  ], ({ anyway }) => {
    const value = editor.read();
    if (value == null) throw new Error(editor.advice ?? "Give a value.");
    if (warning.hasChildNodes() && !anyway) throw new Error(`${warning.dataset.words} Mend it, or tick “Set it anyway”.`);
    return save(value);
  }, { wide: true });
}

export function askToPin(project, pair) {
  ask("Set gold", "Set gold", el("p", {}, `${comparison(pair)} will rate everyone who compares the two.`), () => pinPair(project, pair));
}
