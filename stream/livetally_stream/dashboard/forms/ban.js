import { call, route } from "../api.js";
import { el } from "../dom.js";
import { count, plural } from "../format.js";
import { button, muted } from "../parts.js";
import { ask } from "./dialog.js";

function describe({ answers, changed, reopened, emptied }) {
  const others = [reopened && `reopen ${plural(reopened, "settled item")}`, emptied && `leave ${count(emptied)} with no answer`];
  const effects = new Intl.ListFormat("en").format([`change ${plural(changed, "estimate")}`, ...others.filter(Boolean)]);
  return `Leaving out their ${plural(answers, "answer")} would ${effects}.`;
}

function askToBan(project, annotator) {
  const effect = el("p", { role: "status" }, "Working out what this would change…");
  const signal = ask(`Ban ${annotator}?`, "Ban", [effect, muted("Their answers are kept, and you can lift the ban.")],
    () => call("PUT", route([project, "bans", annotator])).then(() => `${annotator} is banned.`));
  call("GET", route([project, "ban-preview"], { annotator }), { signal })
    .then(describe, (error) => `What this would change is not known: ${error.message}`)
    .then((words) => (effect.textContent = words));
}

export function banButton(project, { annotator, banned }, attributes) {
  const lift = () => call("DELETE", route([project, "bans", annotator])).then(() => `The ban on ${annotator} is lifted.`);
  return button(banned ? "Lift ban" : "Ban", banned ? lift : () => askToBan(project, annotator), { "data-key": "ban", ...attributes });
}
