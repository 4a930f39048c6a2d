// Choosing files or a folder, in a chooser or by a drop. A folder's files are named by their paths.

import { el } from "../dom.js";
import { plural } from "../format.js";
import { button } from "../parts.js";
import { field, input } from "./dialog.js";
import { zipped } from "./zip.js";

const LIGATURES = { ß: "ss", æ: "ae", Æ: "Ae", œ: "oe", Œ: "Oe", ø: "o", Ø: "O", ł: "l", Ł: "L", đ: "d", Đ: "D", ı: "i" };

// Text as part of a project's name. Letters lose their accents, and other characters become hyphens.
export const slug = (words) => words.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[^ -~]/g, (letter) => LIGATURES[letter] ?? letter)
  .replace(/\W+/g, "-").replace(/^[_-]+/, "").slice(0, 64).replace(/-$/, "");

// A project's name, as near to that of the file or its folder as is allowed.
export const nameFor = (file) => slug(file.name.split("/")[0].replace(/(\.[a-z]\w{0,7})+$/i, ""));

const named = (file, path) => new File([file], path);

export function choose(control, files) {
  const carrier = new DataTransfer();
  for (const file of control.multiple ? files : files.slice(0, 1)) carrier.items.add(file);
  control.files = carrier.files;
  control.dispatchEvent(new Event("change", { bubbles: true }));
}

async function filesUnder(entry) {
  if (entry.isFile) return [named(await new Promise((...ends) => entry.file(...ends)), entry.fullPath.slice(1))];
  const [reader, files] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
    for (const inner of some) files.push(await filesUnder(inner));
  }
  return files.flat();
}

// Call it while the drop is being handled, since the browser empties `items` afterwards.
export async function droppedFiles({ items }) {
  const each = [...items].filter((item) => item.kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesUnder(entry) : item.getAsFile();
  });
  return (await Promise.all(each)).flat();
}

export class FileChooser {
  // It is emptied as it is pressed, or choosing the same file again would bring no event.
  control = input("file", { type: "file", multiple: true, required: true, onclick: () => void (this.control.value = "") });
  #folder = el("input", {
    type: "file", webkitdirectory: true,
    onchange: () => choose(this.control, [...this.#folder.files].map((file) => named(file, file.webkitRelativePath))),
  });
  #zips = new WeakMap(); // by the first of the chosen files

  node = el("div", { class: "row chooser" },
    field("Files", this.control, "Choose one or several, or drop them here: CSV, JSON, Parquet, xlsx, zip, or a platform's export."),
    button("Choose a folder", () => {
      this.#folder.value = "";
      this.#folder.click();
    }));

  get files() {
    return [...this.control.files];
  }

  get title() {
    const [first, ...others] = this.files;
    return `${first.name.slice(-200)}${others.length ? ` and ${plural(others.length, "other file")}` : ""}`;
  }

  // The chosen files, as the body of one request.
  async body() {
    const { files } = this;
    if (files.length === 1 && !files[0].name.includes("/")) return files[0];
    await Promise.all(files.map((file) => file.slice(0, 1).arrayBuffer())).catch(() => {
      throw new Error("A file has changed since you chose it. Choose them again.");
    });
    if (!this.#zips.has(files[0])) this.#zips.set(files[0], zipped(files));
    return this.#zips.get(files[0]);
  }
}
