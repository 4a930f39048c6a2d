// Downloading, merging and erasing all that a project holds about a person.

import { address, go } from "../address.js";
import { call, get, route, send } from "../api.js";
import { el } from "../dom.js";
import { plural } from "../format.js";
import { muted, save, text, toast } from "../parts.js";
import { may } from "../session.js";
import { ask, field, input, tick } from "./dialog.js";

export async function downloadPersonalData(project, annotator) {
  toast("Gathering their data. It can take some seconds.");
  const response = await send("GET", route([project, "personal-data"], { annotator }));
  save(new File([await response.blob()], `${project}-personal-data.json`));
  return "Their data is downloaded.";
}

// A mistyped id would take the answers for good, so the dialog says whom the id names.
async function describeTarget(project, id) {
  try {
    const { n, banned } = await get([project, "annotators", id]);
    return banned ? `${id} is banned, so none of the answers will count.` : `${id} has ${plural(n, "answer")} here.`;
  } catch (error) {
    return error.status === 404 ? `No one has answers here as ${id}. Check the spelling.` : error.message;
  }
}

export function askToMerge(project, annotator) {
  const target = el("p", { class: "warning", role: "status" });
  async function oninput() {
    const id = into.value.trim();
    const words = id && await describeTarget(project, id);
    if (id === into.value.trim()) target.textContent = words;
  }
  const into = input("into", { required: true, oninput });
  ask(`Merge ${annotator} into another id?`, "Merge for good", [
    el("p", {}, "The answers, points and any ban or pause of ", text(annotator), " pass to the other id. ",
      "Where both answered an item, the first answer stands. This cannot be undone."),
    field("The id that stays", into),
    target,
    tick("same", "I have checked that both ids are one person", { required: true }),
  ], async (form) => {
    if (form.into.trim() === annotator) throw new Error("That is the same id. Give the one that is to stay.");
    const merged = await call("POST", route([project, "annotators", annotator, "merge"]), { body: { into: form.into } });
    await go(address(project, "annotator", { id: merged.annotator }));
    return `${annotator} is merged into ${merged.annotator}.`;
  });
}

export function askToErase(project, annotator) {
  ask(`Erase ${annotator}?`, "Erase for good", [
    el("p", {}, "This erases their answers, points, bans and pauses, under this id and any that was merged with it. It cannot be undone."),
    muted("The project is then counted again, so settled items may reopen, and nothing can be read or played for a while. ",
      "Earlier releases can no longer be exported. Your backups and exports are not changed."),
    may("admin") && tick("everywhere", "Erase them from every project"),
    field("Type “erase” to confirm", input("word", { required: true, autocapitalize: "none" })),
  ], async ({ word, everywhere }) => {
    if (word.trim().toLowerCase() !== "erase") throw new Error("Type the word “erase” to go on.");
    const own = route([project, "annotators", annotator]);
    await call("DELETE", everywhere ? own.replace(`/projects/${project}/`, "/") : own);
    await go(address(project, "annotators"));
    return `${annotator} is being erased.`;
  });
}
