// Setting and withdrawing gold. Neither is called done until a worker has counted it.

import { call, route } from "../api.js";
import { el, show } from "../dom.js";
import { comparison, hasOneClass, labelsIn, plural } from "../format.js";
import { picture } from "../pages/answers.js";
import { muted, toast } from "../parts.js";
import { ask, tick } from "./dialog.js";
import { editorFor } from "./editors.js";

const SLOW_MS = 2000;
const DRAWABLE = ".picture, .timeline";
const SIZES = { vector: (value) => value.length, keypoints: (value) => value.length, mask: (value) => value.size.join(" × ") };

// An estimate or an answer, without what only those may have.
export function asGold(kind, value) {
  if (hasOneClass(kind)) return labelsIn(value)[0];
  return ["labelled-boxes", "points", "segments"].includes(kind) ? value.map(({ confidence, ...mark }) => mark) : value;
}

export async function setGold(project, record) {
  const slow = setTimeout(() => toast("Waiting for a worker to count it…"), SLOW_MS);
  const { items } = await call("POST", route([project, "annotations"], { wait: true }), { body: { gold: true, ...record } })
    .finally(() => clearTimeout(slow));
  if (!items) throw new Error("It is stored, but no worker has counted it. It will hold once one does.");
  const state = items.find(({ item }) => item === record.item);
  if (state && Boolean(state.gold) === Boolean(record.retract)) throw new Error("A later change has overruled it.");
  await call("POST", route([project, "resync"])); // which brings accuracy on gold up to date
}

export const withdrawGold = (project, item) => setGold(project, { item, retract: true }).then(() => "Gold is withdrawn.");

function warningFor(kind, { answers }, value) {
  if (!answers.length) return null;
  const misfits = SIZES[kind] ? answers.filter((answer) => SIZES[kind](answer.value) !== SIZES[kind](value)) : [];
  if (misfits.length) {
    return `Its size is ${SIZES[kind](value)}, but the answers' is ${SIZES[kind](misfits[0].value)}. ${plural(misfits.length, "answer")} would be set aside.`;
  }
  const unknown = kind === "ranking" ? value.filter((option) => !answers.some((answer) => answer.value.includes(option))) : [];
  return unknown.length ? `No answer ranks “${unknown.join("”, “")}”.` : null;
}

// Where on the item's picture an event was, in the answers' units.
function pointOf({ clientX, clientY }, frame) {
  const [box, [x, y, width, height]] = [frame.getBoundingClientRect(), frame.view];
  const digits = (size) => (frame.matches(".timeline") && size < 1000 ? 2 : size > 50 ? 0 : 4);
  const along = (share, start, size) => Number((start + Math.min(Math.max(share, 0), 1) * size).toFixed(digits(size)));
  return [along((clientX - box.left) / box.width, x, width), along((clientY - box.top) / box.height, y, height)];
}

export function askForGold(settings, state, suggestion, then) {
  const { project, kind } = settings;
  const editor = editorFor(settings, state, suggestion == null ? null : asGold(kind, suggestion));
  const warning = el("div", { class: "warning", role: "status" });
  let from = null;
  const preview = el("div", {
    class: editor.draw ? "drawable" : null,
    onpointerdown: (event) => void (from = event.target.closest(DRAWABLE) && pointOf(event, event.target.closest(DRAWABLE))),
    onpointerup(event) {
      if (from) editor.draw?.(from, pointOf(event, preview.querySelector(DRAWABLE)));
      from = null;
      update();
    },
  });
  function update() {
    const value = editor.read();
    const words = value != null && warningFor(kind, state, value);
    if (warning.dataset.words !== String(words)) show(warning, words && [el("p", {}, words), tick("anyway", "Set it anyway")]);
    warning.dataset.words = words;
    if (kind !== "pairwise") show(preview, picture(settings, state, value ?? editor.blank));
  }
  update();
  ask("Set gold", "Set gold", [
    muted("The known value pins this item, and rates everyone who answers it."),
    el("div", { class: "columns" }, el("div", { class: "stack", oninput: update }, editor.node, warning), preview),
  ], async ({ anyway }) => {
    const value = editor.read();
    if (value == null) throw new Error(editor.advice ?? "Give a value.");
    if (warning.hasChildNodes() && !anyway) throw new Error(`${warning.dataset.words} Mend it, or tick “Set it anyway”.`);
    await setGold(project, { item: state.item, value });
    return then ? then() : "Gold is set.";
  }, { wide: true });
}

export function pinPair(project, { left, right, context, value }) {
  ask("Set gold", "Set gold", el("p", {}, `${comparison({ left, right, value })} will rate everyone who compares the two${context ? ` on “${context}”` : ""}.`),
    () => setGold(project, { left, right, context, value }).then(() => "Gold is set."));
}
