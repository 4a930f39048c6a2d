// Sends a file with a progress bar, and says afterwards what was taken.

import { get, postFile, route } from "../api.js";
import { el } from "../dom.js";
import { count, plural } from "../format.js";
import { button, muted, save, scroller, table, text } from "../parts.js";
import { tell } from "./dialog.js";
import { inPlainWords } from "./wording.js";

const FAULTS_LISTED = 100_000;
const FAULTS_SHOWN = 1000;
const POLL_MS = 300;
const LOOKS_FOR_A_START = 5;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// An apostrophe keeps a spreadsheet from running a cell as a formula.
const csvCell = (value) => `"${value.replace(/(^|[;\t\r\n])(?=\s*[=+\-@])/g, "$1'").replaceAll('"', '""')}"`;
const asCsv = (faults) => ["\ufeffplace,cause", ...faults.map(({ place, reason }) => [place, reason].map(csvCell).join(",")), ""].join("\r\n");

// One receipt for the uploads of several questions. Each has its `question` and its `project`.
export function joinedReceipts(receipts) {
  const sum = (figure) => receipts.reduce((total, it) => total + it[figure], 0);
  return {
    accepted: sum("accepted"),
    rejected: sum("rejected"),
    faults: receipts.flatMap(({ question, faults }) => faults.map((fault) => ({ ...fault, place: `${question}: ${fault.place}` }))),
    notes: [...receipts.map((it) => `${it.project} took ${plural(it.accepted, "record")}.`), ...new Set(receipts.flatMap((it) => it.notes))],
  };
}

export function showReceipt({ accepted, rejected, faults: given, notes }) {
  const faults = given.map((fault) => ({ ...fault, reason: inPlainWords(fault.reason) }));
  const download = () => save(new File([asCsv(faults)], "rejected.csv", { type: "text/csv" }));
  const shown = faults.slice(0, FAULTS_SHOWN);
  tell(`Took ${plural(accepted, "record")}${rejected ? `, and left out ${count(rejected)}` : ""}`, [
    notes.map((note) => muted(inPlainWords(note))),
    rejected > 0 && [
      el("div", { class: "row" },
        el("p", { class: "grow" }, "Mend these, and upload the file again. Repeats count once.",
          rejected > shown.length && ` Here are the first ${count(shown.length)}, and the download has ${count(faults.length)}.`),
        button("Download the list", download)),
      scroller("Rows left out", table([{ title: "Place", cell: (it) => el("span", { class: "whole" }, it.place) }, { title: "Cause", cell: (it) => text(it.reason) }], shown)),
    ],
  ], { wide: rejected > 0 });
}

export class Transfer {
  #bar = el("progress", { "aria-label": "Progress" });
  #words = el("span", { class: "muted" });
  node = el("div", { class: "row progress", hidden: true }, this.#bar, this.#words);

  show(words, share) {
    this.node.hidden = !words;
    this.#words.textContent = words;
    if (share == null) this.#bar.removeAttribute("value");
    else this.#bar.value = share;
  }

  // Gives the receipt or, if it was cancelled, says so and gives null. The `parameters` are pairs of a
  // name and a value. The service shows the file's `name` and `total` of records if it stops part way.
  async send(project, action, parameters, file, signal, { name, total }) {
    const upload = Array.from(crypto.getRandomValues(new Uint32Array(3))).join("-");
    const url = route([project, action], { upload, name, total, faults: FAULTS_LISTED });
    const progress = () => get([project, "uploads", upload]).catch(() => null);
    let isSending = true;
    const watch = async () => {
      for (; isSending; await sleep(POLL_MS)) {
        const found = await progress();
        if (found && isSending) this.show(`Took ${plural(found.accepted, "record")}`, total ? (found.accepted + found.rejected) / total : null);
      }
    };
    const warnOfLeaving = (event) => event.preventDefault();
    addEventListener("beforeunload", warnOfLeaving);
    this.show("Sending the file", 0);
    watch();
    try {
      return await postFile(`${url}&${new URLSearchParams(parameters)}`, file, signal, (share) => this.show("Sending the file", share));
    } catch (error) {
      if (!signal.aborted) throw error;
      await tellCancelled(progress);
      return null;
    } finally {
      isSending = false;
      removeEventListener("beforeunload", warnOfLeaving);
      this.show("");
    }
  }
}

// The service may be in the middle of some records, so its own count is awaited.
async function tellCancelled(progress) {
  let found = null;
  for (let looks = 0; found ? !found.ended && looks < 100 : looks < LOOKS_FOR_A_START; looks++) {
    await sleep(POLL_MS);
    found = (await progress()) ?? found;
  }
  const taken = `${found?.ended ? "" : "At least "}${plural(found?.accepted ?? 0, "record")} had been taken, and will stay.`;
  tell("The upload is cancelled", el("p", {}, found?.accepted ? taken : "Nothing was taken."));
}
