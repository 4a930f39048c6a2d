// The dialog that takes a file into a project, or makes a new project of one.

import { address, go } from "../address.js";
import { postFile, read, route } from "../api.js";
import { el, show } from "../dom.js";
import { toast } from "../parts.js";
import { may } from "../session.js";
import { ask, field, input, lines, linesIn, options, row, select, tick, valuesOf } from "./dialog.js";
import { ReadingControls, inPlainWords, previewOf, readingIn } from "./reading.js";
import { nameFor } from "./restore.js";
import { USUAL_RULE, createProject } from "./settings.js";
import { Transfer, showReceipt } from "./transfer.js";

const ABSENT = "0-preview-of-a-new-project"; // any name will do, since nothing is stored

function choose(control, file) {
  const carrier = new DataTransfer();
  carrier.items.add(file);
  control.files = carrier.files;
  control.dispatchEvent(new Event("change", { bubbles: true }));
}

export function takeDrop(project, file) {
  const open = document.querySelector("dialog");
  if (open) return void (open.querySelector("[type=file]") && choose(open.querySelector("[type=file]"), file));
  if (project ? may("write", project) : may("admin")) upload(project, file).catch((error) => toast(error.message));
}

class NewProjectFields {
  name = input("name", { required: true });
  #kind = select("kind", []);
  #why = el("small");
  #classes = lines("classes", []);
  #classesFound = null;

  constructor(kinds) {
    this.kinds = kinds.map((it) => it.kind);
    this.node = row(field("Project's name", this.name), field("Kind", [this.#kind, this.#why]),
      field("Classes", this.#classes, "One on each line, and in order for ordinal."));
  }

  suit({ kind, why, classes }) {
    show(this.#kind, options([["", why ? `${kind} (found)` : "Automatic"], ...this.kinds], this.#kind.value));
    this.#why.textContent = why && `Since ${why}.`;
    // What was typed stays, unless the file now gives other classes.
    const found = classes?.join("\n") ?? this.#classesFound;
    if (found !== this.#classesFound) this.#classes.value = this.#classesFound = found;
    this.#classes.parentNode.hidden = !classes;
  }
}

// With no project, one is created.
export async function upload(project, dropped) {
  const fresh = !project && new NewProjectFields((await read("v1/kinds")).kinds);
  const [controls, transfer] = [new ReadingControls(), new Transfer()];
  // Emptied as it is pressed, or choosing the same file again would bring no event.
  const file = input("file", { type: "file", required: true, onclick: () => void (file.value = "") });
  const preview = el("div", { class: "stack preview" });
  const details = el("div", { class: "stack", hidden: true }, fresh.node, controls.node, preview,
    tick("strict", "Take nothing if any row is bad"));
  let looking = new AbortController();
  let found = Promise.resolve(null);
  let created = null;

  async function look() {
    looking.abort();
    looking = new AbortController();
    const [own, form] = [AbortSignal.any([signal, looking.signal]), valuesOf(file.form)];
    transfer.show("Reading the file");
    const answer = await postFile(route([project ?? ABSENT, "preview"], { ...readingIn(form), kind: form.kind }), form.file, own)
      .catch((error) => ({ problem: error.message, header: [], columns: {}, questions: [], sheets: [], why: "" }));
    if (own.aborted) return null;
    transfer.show("");
    details.hidden = false;
    controls.suit(answer);
    if (fresh) fresh.suit(answer);
    show(preview, previewOf(answer));
    file.form.querySelector("[role=alert]").textContent = inPlainWords(answer.problem ?? "");
    return answer;
  }

  function onchange({ target }) {
    if (!file.files.length || ["name", "classes", "strict"].includes(target.name)) return;
    if (target === file && fresh && !created) fresh.name.value = nameFor(file.files[0]);
    if (target === file) controls.forgetChoices();
    found = look();
  }

  async function submit(form) {
    if ((await found)?.problem) found = look(); // it may have been an outage
    if (!(await found)) throw new Error("The file was still being read, so nothing was sent.");
    const { problem, kind, classes, accepted, rejected } = await found;
    if (problem) throw new Error(problem);
    const name = project ?? form.name.trim();
    if (fresh && created !== name) {
      await createProject(name, { kind, classes: classes && linesIn(form.classes), settle: USUAL_RULE });
      created = name;
    }
    const receipt = await transfer.send(name, "upload", { ...readingIn(form), strict: form.strict }, form.file, signal, accepted + rejected);
    if (!receipt) return null;
    if (fresh) await go(address(name));
    return showReceipt({ ...receipt, notes: receipt.notes.map(inPlainWords) });
  }

  const signal = ask(project ? "Upload a file" : "New project from a file", project ? "Upload" : "Create", el("div", { class: "stack", onchange },
    field("File", file, "Choose it, or drop it here: CSV, JSON, Parquet, xlsx, or a platform's export."),
    project && tick("gold", "It holds gold: one known value for each item"),
    transfer.node, details,
  ), (form) => submit(form).catch((error) => Promise.reject(new Error(inPlainWords(error.message)))), { wide: true });
  if (dropped) choose(file, dropped);
}
