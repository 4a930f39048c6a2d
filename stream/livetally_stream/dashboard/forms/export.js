import { fetchFile, get, route } from "../api.js";
import { el } from "../dom.js";
import { drawsOnImage } from "../drawings/index.js";
import { muted, save } from "../parts.js";
import { ask, field, input, row, select, tick } from "./dialog.js";

const CONTENTS = [
  ["items", "Items' estimates"], ["annotators", "Annotators' qualities"], ["annotations", "Answers, gold and metadata"],
  ["work", "Annotators' work between two dates"], ["backup", "A backup of the whole project"],
];

export function download({ project, kind }) {
  const formats = [["csv", "CSV"], ["jsonl", "JSON Lines"], ["parquet", "Parquet"], ["label-studio", "Label Studio predictions"],
    ...(drawsOnImage(kind) ? [["coco", "COCO"]] : [])];
  const format = field("Format", select("format", formats));
  const exact = tick("exact", "Exact: run the batch first, if the estimates are only live", { checked: true });
  const note = muted("It has the settings and bans too, but not webhooks or tokens. Restore is on the page of projects.");
  const period = row(field("From", input("since", { type: "date" })), field("To", input("until", { type: "date" })));
  function suit(of) {
    period.hidden = of !== "work";
    [format.hidden, note.hidden, exact.hidden] = [of === "backup", of !== "backup", ["annotations", "work", "backup"].includes(of)];
  }
  const onchange = ({ target }) => target.name === "of" && suit(target.value);
  suit("items");
  ask("Export", "Download", el("div", { class: "stack", onchange: (event) => void onchange(event) },
    row(field("Contents", select("of", CONTENTS)), format), period, exact, note,
  ), async (form) => {
    if (form.of === "backup") return save(await fetchFile(route([project, "backup"])));
    if (form.of === "work") {
      const query = { of: "annotators", format: form.format, since: form.since || "1970-01-01", until: form.until || null };
      return save(await fetchFile(route([project, "export"], query)));
    }
    const needsBatch = form.exact && !exact.hidden && !(await get([project, "status"])).exact;
    return save(await fetchFile(route([project, "export"], { of: form.of, format: form.format, exact: needsBatch || null })));
  });
}
