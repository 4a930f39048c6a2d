// A control that picks one of a file's columns, questions or sheets, or several columns.

import { el, show } from "../dom.js";
import { field, input, options } from "./dialog.js";

// Choices that no name in a file can be mistaken for.
const [NONE, TYPED] = ["\0none", "\0typed"];

export class Picker {
  #name;
  #label;
  #how;
  #choices = [];
  #found = "";
  #list = el("span", { class: "picks", onchange: ({ target }) => this.#changed(target) });

  // `none` labels the choice of no column at all, and `blank` that of leaving it to the service.
  constructor(name, label, { several = false, none = "", blank = "Automatic" } = {}) {
    [this.#name, this.#label, this.#how] = [name, label, { several, none, blank }];
    this.node = field(label, this.#list);
    this.reset();
  }

  // The names that are picked. The empty name means no column, as it does to the command.
  get values() {
    const picked = this.#controls.map((control) => control.value).filter(Boolean);
    return picked.includes(NONE) ? [""] : [...new Set(picked)];
  }

  reset() {
    show(this.#list, el("select"));
    this.#draw();
  }

  // Each choice is a name, or a name and its label. `found` is what the service chose by itself.
  offer(choices, { found = "", isUseful = true } = {}) {
    [this.#choices, this.#found] = [choices.filter((choice) => [choice].flat()[0].trim()), found];
    this.node.hidden = !isUseful && !this.values.length;
    this.#draw();
  }

  get #controls() {
    return [...this.#list.children];
  }

  #changed(control) {
    if (control.value === TYPED) {
      const box = input(null, { placeholder: "Its name" });
      control.replaceWith(box);
      box.focus();
    } else if (!control.value && control.matches("input")) control.replaceWith(el("select"));
    if (control.value === NONE) for (const other of this.#controls.slice(1)) other.remove();
    for (const blank of this.#controls.slice(0, -1)) if (!blank.value && blank.matches("select")) blank.remove();
    if (this.#how.several && !["", NONE].includes(this.#controls.at(-1).value)) this.#list.append(el("select"));
    this.#draw();
  }

  // A pick that the file lacks stays in view, so that the service's complaint about it makes sense.
  #draw() {
    const { none, blank } = this.#how;
    this.#controls.forEach((control, at) => {
      control.name = at ? "" : this.#name;
      control.ariaLabel = at ? `${this.#label}, ${at + 1}` : this.#label;
      if (!control.matches("select")) return;
      const first = at ? [["", "and…"]] : [["", this.#found ? `${this.#found} (found)` : blank], ...(none ? [[NONE, none]] : [])];
      const listed = [...first, ...this.#choices];
      const kept = listed.some((choice) => [choice].flat()[0] === control.value) ? [] : [control.value];
      show(control, options([...listed, ...kept, [TYPED, "Another name…"]], control.value));
    });
  }
}
