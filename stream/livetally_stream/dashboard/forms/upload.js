// The dialog that takes files into a project, or makes new projects of them.

import { HOME, address, go } from "../address.js";
import { get, read, route } from "../api.js";
import { el } from "../dom.js";
import { plural } from "../format.js";
import { toast } from "../parts.js";
import { may } from "../session.js";
import { FileChooser, choose, droppedFiles, nameFor } from "./choosing.js";
import { Destination } from "./destination.js";
import { ask, field, select, tick } from "./dialog.js";
import { Previews } from "./preview.js";
import { Questions } from "./questions.js";
import { ReadingControls } from "./reading.js";
import { Transfer, joinedReceipts, showReceipt } from "./transfer.js";
import { inPlainWords } from "./wording.js";

const ROLES = [
  ["", "Answers"], ["gold", "Gold: a known value for each item"],
  ["audit", "Audit truths: known values of items drawn at random"], ["features", "Features: numbers that describe each item"],
];

export async function takeDrop(project, dataTransfer) {
  try {
    const files = await droppedFiles(dataTransfer);
    const open = document.querySelector("dialog");
    if (!files.length) toast("That folder has no files.");
    else if (!open && (project ? may("write", project) : may("admin"))) await upload(project, files);
    else if (open?.querySelector("[type=file]:enabled")) choose(open.querySelector("[type=file]"), files);
  } catch (error) {
    toast(error.message);
  }
}

// With no project, one is created.
export async function upload(project, dropped) {
  const [{ kinds }, settings] = await Promise.all([read("v1/kinds"), project && get([project])]);
  const dialog = new UploadDialog(project, settings?.group, kinds.map((it) => it.kind));
  if (dropped) choose(dialog.chooser.control, dropped);
}

class UploadDialog {
  chooser = new FileChooser();
  #previews = new Previews(this.chooser);
  #reading = new ReadingControls();
  #transfer = new Transfer();
  #role = select("role", ROLES);
  #strict = tick("strict", "Take nothing if any row is bad");
  #looking = new AbortController();
  #destinations = Promise.resolve([]); // those of the latest preview, once it is shown
  #title = "";
  #suggestedName = "";
  #project;
  #only;
  #questions;
  #alone;
  #details;
  #fields;
  #closed;

  constructor(project, group, kinds) {
    [this.#project, this.#only, this.#questions] = [project, new Destination(kinds), new Questions(kinds)];
    this.#only.name.value = project ?? "";
    this.#questions.group.value = group || project || "";
    this.#only.name.addEventListener("input", ({ target }) => (this.#questions.group.value = target.value));
    this.#alone = el("fieldset", {}, !project && this.#only.settings);
    this.#details = el("div", { class: "stack reading", hidden: true },
      this.#strict, this.#alone, this.#reading.node, this.#questions.node, this.#only.preview);
    this.#fields = el("fieldset", { class: "stack", onchange: ({ target }) => this.#changed(target) },
      this.chooser.node, project && field("It holds", this.#role), this.#details);
    this.#closed = ask(project ? "Upload files" : "New project from a file", project ? "Upload" : "Create",
      [this.#fields, this.#transfer.node], () => this.#submit(), { wide: true });
  }

  get #parameters() {
    return [...this.#reading.parameters, ...(this.#role.value ? [[this.#role.value, true]] : [])];
  }

  #changed(control) {
    if (this.#fields.disabled || !this.chooser.files.length || control === this.#strict.control) return;
    if (control === this.chooser.control) this.#takeFiles();
    this.#look();
  }

  // A file that is chosen again has probably been mended, so it is read as it was before.
  #takeFiles() {
    this.#previews.forget();
    if (this.chooser.title !== this.#title) this.#reading.reset();
    this.#title = this.chooser.title;
    if (this.#project || this.#only.project !== this.#suggestedName) return;
    this.#only.name.value = this.#questions.group.value = this.#suggestedName = nameFor(this.chooser.files[0]);
  }

  // Starts a preview of what the controls say now, in place of any that is under way.
  #look({ keepsProblem = false } = {}) {
    this.#looking.abort();
    this.#looking = new AbortController();
    const signal = AbortSignal.any([this.#closed, this.#looking.signal]);
    this.#details.ariaBusy = "true";
    this.#transfer.show("Reading the file");
    this.#destinations = this.#preview(signal);
    this.#destinations.then((all) => problemOf(all), (error) => error.message).then((problem) => {
      if (signal.aborted) return;
      [this.#details.hidden, this.#details.ariaBusy] = [false, null];
      this.#transfer.show("");
      this.#reading.reveal(problem);
      if (!keepsProblem) this.#fields.form.querySelector("[role=alert]").textContent = problem;
    });
    return this.#destinations;
  }

  async #preview(signal) {
    const [parameters, isSeveral] = [this.#parameters, this.#reading.wantsEveryQuestion];
    this.#questions.node.hidden = this.#questions.node.disabled = !isSeveral;
    this.#alone.disabled = this.#only.preview.hidden = isSeveral;
    this.#alone.hidden = isSeveral || Boolean(this.#project);
    if (!isSeveral) {
      await this.#only.look(this.#previews, parameters, [this.#project], signal);
      this.#reading.suit(this.#only.found);
      return [this.#only];
    }
    const { projects } = await get([]);
    const whole = await this.#previews.of(this.#project, parameters, signal);
    this.#reading.suit(whole);
    const questions = this.#questions.offer(whole.questions);
    if (!questions.length) throw new Error(inPlainWords(whole.problem ?? "The file has no questions to choose from."));
    for (const question of questions) await question.look(this.#previews, parameters, projects.map((it) => it.project), signal);
    return questions.filter((it) => it.isWanted);
  }

  // The controls are locked, and the preview is brought up to date, so that what is shown is made.
  async #submit() {
    const focused = document.activeElement;
    this.#fields.disabled = true;
    try {
      await this.#destinations.catch(() => null); // so that a large file's preview is not begun again
      const destinations = await this.#look({ keepsProblem: true });
      if (problemOf(destinations)) throw new Error(problemOf(destinations));
      checkSendable(destinations, this.#strict.control.checked);
      await this.#send(destinations);
    } catch (error) {
      if (this.#closed.aborted && error.name === "AbortError") return;
      throw new Error(inPlainWords(error.message));
    } finally {
      this.#fields.disabled = false;
      if (focused.isConnected) focused.focus();
    }
  }

  async #send(destinations) {
    const [receipts, isSeveral] = [[], this.#reading.wantsEveryQuestion];
    for (const destination of destinations) {
      const receipt = await this.#sendTo(destination, isSeveral ? this.#questions.group.value.trim() : null);
      if (!receipt) return;
      receipts.push({ ...receipt, question: destination.question, project: destination.project });
    }
    if (isSeveral || !this.#project) await go(isSeveral ? HOME : address(this.#only.project));
    showReceipt(isSeveral ? joinedReceipts(receipts) : receipts[0]);
  }

  // Gives the receipt, or null if it was cancelled. A new project that got nothing does not stay.
  async #sendTo(destination, group) {
    const { project, question, found } = destination;
    const parameters = [...this.#parameters, ["strict", this.#strict.control.checked], ...(question ? [["question", question]] : [])];
    // A whole upload ends the notice about earlier ones of its name, but not if it is the file's gold.
    const about = { name: this.#title + (this.#role.value && ` (${this.#role.value})`), total: found.accepted + found.rejected };
    let receipt = null;
    try {
      const body = await this.chooser.body();
      await destination.prepare(group);
      receipt = await this.#transfer.send(project, "upload", parameters, body, this.#closed, about);
      return receipt;
    } finally {
      if (!receipt) {
        await destination.discardIfEmpty().catch(() => null); // the first failure is the one to report
        if (!this.#closed.aborted) await this.#look({ keepsProblem: true }).catch(() => null);
      }
    }
  }
}

function problemOf(destinations) {
  const { question, found } = destinations.find((it) => it.found.problem) ?? {};
  return found ? `${question ? `In “${question}”: ` : ""}${inPlainWords(found.problem)}` : "";
}

// Throws for whatever would stop the upload part way, before any project is made.
function checkSendable(destinations, isStrict) {
  if (!destinations.length) throw new Error("Tick at least one question.");
  const names = destinations.map((it) => it.project);
  for (const name of names) route([name]); // which refuses a name that no project can have
  const repeated = names.find((name, at) => names.indexOf(name) < at);
  if (repeated) throw new Error(`Two questions would go to the project ${repeated}. Give one of them another name.`);
  const faulty = destinations.map((it) => it.found).filter((it) => it.rejected);
  if (isStrict && faulty.length) {
    const rejected = faulty.reduce((sum, it) => sum + it.rejected, 0);
    throw new Error(`Nothing was taken, because of ${plural(rejected, "bad row")}. The first is ${faulty[0].faults[0]}`);
  }
}
