// The project that an upload goes to, with the preview of what it would get. It may be a new one.

import { call, get, read, route } from "../api.js";
import { el, show } from "../dom.js";
import { muted } from "../parts.js";
import { field, input, lines, linesIn, options, row, select } from "./dialog.js";
import { previewOf } from "./preview.js";
import { USUAL_RULE, createProject } from "./settings.js";

const TYPING_MS = 800;

export class Destination {
  name = input("name", { required: true });
  found = null; // the preview that is shown
  exists = false;
  #kinds;
  #kind = select("kind", []);
  #why = el("small");
  #classes = lines("classes", []);
  #classesFound = "";
  #made = null;
  #fields = {
    name: field("Project's name", this.name),
    kind: field("Kind", [this.#kind, this.#why]),
    classes: field("Classes", this.#classes, "One on each line, and in order for ordinal."),
  };
  #adding = muted("This project exists, so the records are added to it.");

  settings = el("div", { class: "stack" }, row(Object.values(this.#fields)), this.#adding);
  preview = el("div", { class: "stack preview" });

  constructor(kinds) {
    this.#kinds = kinds;
    // The preview follows the classes once the typing pauses. An empty box would be filled again.
    let timer;
    const announce = () => this.#classes.value.trim() && this.#classes.dispatchEvent(new Event("change", { bubbles: true }));
    this.#classes.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(announce, TYPING_MS);
    });
  }

  get project() {
    return this.name.value.trim();
  }

  // Previews a reading, and shows it. `existing` names the projects that it may add to.
  async look(previews, parameters, existing, signal) {
    const exists = [...existing, this.#made].includes(this.project);
    const kind = exists || !this.#kind.value ? [] : [["kind", this.#kind.value]];
    let found = await previews.of(exists ? this.project : null, [...parameters, ...kind], signal);
    if (!exists && found.classes) {
      // What was typed stays, unless the file now gives other classes.
      const own = found.classes.join("\n");
      if (own !== this.#classesFound || !this.#classes.value.trim()) this.#classes.value = this.#classesFound = own;
    }
    const hasClasses = !exists && Boolean(found.classes ?? (found.problem && this.#classesFound));
    if (hasClasses && this.#classes.value !== this.#classesFound) {
      found = await previews.of(null, [...parameters, ...kind, ...linesIn(this.#classes.value).map((it) => ["classes", it])], signal);
    }
    [this.found, this.exists] = [found, exists];
    show(this.#kind, options([["", found.why ? `${found.kind} (found)` : "Automatic"], ...this.#kinds], this.#kind.value));
    this.#why.textContent = found.why && `Since ${found.why}.`;
    [this.#fields.kind.hidden, this.#fields.classes.hidden, this.#adding.hidden] = [exists, !hasClasses, !exists];
    show(this.preview, previewOf(found));
  }

  // Creates the project as its preview shows it, unless it exists.
  async prepare(group) {
    if (this.exists) return;
    await createProject(this.project, { kind: this.found.kind, classes: this.found.classes, settle: USUAL_RULE, group });
    this.#made = this.project;
  }

  // Deletes a project that was made for an upload that gave it nothing. One that has tokens stays,
  // since they would be revoked with it.
  async discardIfEmpty() {
    if (!this.#made) return;
    const [status, { tokens }] = await Promise.all([get([this.#made, "status"]), read("v1/tokens")]);
    if (status.processed || status.lag || tokens.some((it) => it.project === this.#made)) return;
    await call("DELETE", route([this.#made]));
    this.#made = null;
  }
}
