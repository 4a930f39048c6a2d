// A file's several questions, each of which goes to a project of its own.

import { el, show } from "../dom.js";
import { text } from "../parts.js";
import { slug } from "./choosing.js";
import { Destination } from "./destination.js";
import { field, input, tick } from "./dialog.js";
import { countsOf } from "./preview.js";
import { inPlainWords } from "./wording.js";

// The command leaves accented letters out of these names. So does this, to feed the same projects.
const nameOf = (group, question, at) => slug(`${group}-${question.replace(/\W+/g, "-").replace(/^-|-$/g, "") || at + 1}`);

class Question extends Destination {
  #tick;
  #state = el("span");
  #body = el("fieldset", { class: "stack" }, this.settings, this.preview);

  constructor(kinds, question) {
    super(kinds);
    this.question = question;
    this.#tick = tick(null, el("strong", {}, text(question)), { checked: true });
    const details = el("details", { class: "grow" }, el("summary", {}, this.#state), this.#body);
    this.node = el("div", { class: "question", role: "group", "aria-label": question }, this.#tick, details);
    this.name.addEventListener("invalid", () => (details.open = true));
  }

  get isWanted() {
    return this.#tick.control.checked;
  }

  async look(previews, parameters, existing, signal) {
    this.#body.disabled = !this.isWanted;
    if (!this.isWanted) return show(this.#state, "Left out");
    await super.look(previews, [...parameters, ["question", this.question]], existing, signal);
    const { problem, kind } = this.found;
    show(this.#state, problem
      ? el("span", { class: "error" }, inPlainWords(problem))
      : `${this.project} · ${this.exists ? "exists" : `new, ${kind}`} · ${countsOf(this.found)}`);
  }
}

export class Questions {
  group = input("group", { required: true, pattern: "[A-Za-z0-9][\\w\\-]{0,63}", title: "Letters, digits, - and _" });
  #kinds;
  #byName = new Map();
  #shown = [];
  #namedAfter = null;
  #list = el("div");

  node = el("fieldset", { class: "stack", hidden: true, disabled: true },
    field("Name for them all", this.group, "Each question goes to a project that is named after this. They share their bans and rules."), this.#list);

  constructor(kinds) {
    this.#kinds = kinds;
  }

  // Lists these questions, and gives them. A question keeps what was typed for it.
  offer(names) {
    const group = this.group.value.trim();
    if (group !== this.#namedAfter) for (const it of this.#byName.values()) it.name.value = "";
    this.#namedAfter = group;
    const questions = names.map((name, at) => {
      if (!this.#byName.has(name)) this.#byName.set(name, new Question(this.#kinds, name));
      const question = this.#byName.get(name);
      question.name.value ||= nameOf(group, name, at);
      return question;
    });
    // Drawing the same list again would take the focus from it.
    if (JSON.stringify(names) !== JSON.stringify(this.#shown)) show(this.#list, questions.map((it) => it.node));
    this.#shown = names;
    return questions;
  }
}
