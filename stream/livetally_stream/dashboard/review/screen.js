// Draws a review session: its controls, and the item in hand.

import { Outage } from "../api.js";
import { el } from "../dom.js";
import { plural } from "../format.js";
import { button, card, empty, text } from "../parts.js";

export const CHOICES_WITH_KEYS = 9;

// A click leaves the focus where it was. Otherwise the next Enter would press this button again,
// where the reviewer means to set gold.
export const control = (label, action, attributes) =>
  button(label, action, { onmousedown: (event) => event.preventDefault(), ...attributes });

const keyed = (key, shown, label, action, attributes) =>
  control([key && el("kbd", { "aria-hidden": "true" }, shown), label], action, { "data-key": key, "aria-keyshortcuts": key, ...attributes });

function controls(session) {
  const { view, task, saving } = session;
  const offUnless = (isOn) => ({ "aria-disabled": !isOn && "true" });
  const needsEditor = view.item && !view.choices.length;
  return el("div", { class: "row" },
    !needsEditor && keyed("Enter", "Enter", task.verbs.accept, () => session.accept(), { class: "primary", ...offUnless(view.choices[view.chosen]) }),
    keyed("e", "E", task.verbs.edit, () => session.edit(), { class: needsEditor && "primary", ...offUnless(view.item) }),
    keyed("ArrowRight", "→", "Skip", () => session.skip(), { repeats: true, ...offUnless(view.item || view.error) }),
    keyed("ArrowLeft", "←", "Back", () => session.back(), { repeats: true, ...offUnless(view.place) }),
    keyed("u", "U", "Undo", () => session.undo(), offUnless(session.canUndo || saving)),
    el("span", { class: "muted", "data-key": "progress" }, saving ? ["Saving ", text(saving), "…"] : task.progress?.(session)));
}

// Each view has buttons of its own, so the focus never stays on a choice as the item changes.
function choices(session) {
  const { choices: all, chosen, serial } = session.view;
  function choice({ label, note, annotator }, at) {
    const key = at < CHOICES_WITH_KEYS ? String(at + 1) : null;
    return keyed(key, key, [text(label), note && el("small", {}, note)], () => session.choose(at),
      { onmousedown: null, "data-choice": at, "aria-pressed": String(at === chosen), "data-annotator": annotator });
  }
  return all.length > 0 && card("Choose", el("div", { class: "row choices", "data-key": serial }, all.map(choice)));
}

function ending(session) {
  const { queue: { skipped }, task } = session;
  if (!skipped.length) return task.ending(session);
  return empty(`You have skipped ${plural(skipped.length, "item")}`, el("p", {}, task.aboutSkipped),
    control("Offer them again", () => session.offerSkippedAgain()));
}

export function screen(session) {
  const { item, error, choices: all, chosen } = session.view;
  const problem = error && empty("This cannot be shown", error.message, error instanceof Outage && " Trying again…");
  return [
    controls(session),
    item ? session.task.draw(item, all[chosen]?.value, choices(session)) : card(null, problem ?? ending(session)),
  ];
}
