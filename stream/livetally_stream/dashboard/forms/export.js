import { fetchFile, get, route } from "../api.js";
import { el } from "../dom.js";
import { drawsOnImage } from "../drawings/index.js";
import { muted, save } from "../parts.js";
import { ask, field, row, select, tick } from "./dialog.js";

const CONTENTS = [
  ["items", "Items' estimates"], ["annotators", "Annotators' qualities"], ["annotations", "Answers, gold and metadata"],
  ["backup", "A backup of the whole project"],
];

export function download({ project, kind }) {
  const formats = [["csv", "CSV"], ["jsonl", "JSON Lines"], ["parquet", "Parquet"], ["label-studio", "Label Studio predictions"],
    ...(drawsOnImage(kind) ? [["coco", "COCO"]] : [])];
  const format = field("Format", select("format", formats));
  const exact = tick("exact", "Exact: run the batch first, if the estimates are only live", { checked: true });
  const note = muted("It has the settings and bans too, but not webhooks or tokens. Restore is on the page of projects.");
  function suit(of) {
    [format.hidden, note.hidden, exact.hidden] = [of === "backup", of !== "backup", ["annotations", "backup"].includes(of)];
  }
  const onchange = ({ target }) => target.name === "of" && suit(target.value);
  suit("items");
  ask("Export", "Download", el("div", { class: "stack", onchange: (event) => void onchange(event) },
    row(field("Contents", select("of", CONTENTS)), format), exact, note,
  ), async (form) => {
    if (form.of === "backup") return save(await fetchFile(route([project, "backup"])));
    const needsBatch = form.exact && !exact.hidden && !(await get([project, "status"])).exact;
    return save(await fetchFile(route([project, "export"], { of: form.of, format: form.format, exact: needsBatch || null })));
  });
}
