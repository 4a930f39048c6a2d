// The buttons that ban or pause an annotator by hand, and that undo either.

import { call, route } from "../api.js";
import { el } from "../dom.js";
import { count, plural } from "../format.js";
import { button, muted } from "../parts.js";
import { ask, field, input, numberInput, row } from "./dialog.js";

const terms = () => row(
  field("Reason", input("reason", { maxlength: 500 }), "Optional. A player is told it."),
  field("Hours", numberInput("hours", null, { min: 0.01, max: 87600, placeholder: "for good" })));

function describe({ answers, changed, reopened, emptied }) {
  const others = [reopened && `reopen ${plural(reopened, "settled item")}`, emptied && `leave ${count(emptied)} with no answer`];
  const effects = new Intl.ListFormat("en").format([`change ${plural(changed, "estimate")}`, ...others.filter(Boolean)]);
  return `Leaving out their ${plural(answers, "answer")} would ${effects}.`;
}

function askToBan(project, annotator) {
  const effect = el("p", { role: "status" }, "Working out what this would change…");
  const signal = ask(`Ban ${annotator}?`, "Ban", [effect, muted("Their answers are kept, and you can lift the ban."), terms()],
    (form) => call("PUT", route([project, "bans", annotator], form)).then(() => `${annotator} is banned.`));
  call("GET", route([project, "ban-preview"], { annotator }), { signal })
    .then(describe, (error) => `What this would change is not known: ${error.message}`)
    .then((words) => (effect.textContent = words));
}

function askToPause(project, annotator) {
  ask(`Pause ${annotator}?`, "Pause", [el("p", {}, "They will be handed no more items. Their answers go on counting."), terms()],
    (form) => call("PUT", route([project, "pauses", annotator], form)).then(() => `${annotator} is paused.`));
}

export function banButton(project, { annotator, banned }, attributes) {
  const lift = () => call("DELETE", route([project, "bans", annotator])).then(() => `The ban on ${annotator} is lifted.`);
  return button(banned ? "Lift ban" : "Ban", banned ? lift : () => askToBan(project, annotator), { "data-key": "ban", ...attributes });
}

export function pauseButton(project, { annotator, paused }, attributes) {
  const lift = () => call("DELETE", route([project, "pauses", annotator])).then(() => `${annotator} can answer again.`);
  return button(paused ? "Resume" : "Pause", paused ? lift : () => askToPause(project, annotator), { "data-key": "pause", ...attributes });
}
