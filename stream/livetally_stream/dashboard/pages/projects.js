import { address } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { count, percent } from "../format.js";
import { restore } from "../forms/restore.js";
import { editProject } from "../forms/settings.js";
import { upload } from "../forms/upload.js";
import { region } from "../live.js";
import { badge, button, card, empty, heading, link, table } from "../parts.js";
import { may } from "../session.js";

const RETRY_MS = 5000;

async function load() {
  const { projects } = await get([]);
  // One project in trouble must not hide the others.
  const statusOf = (project) => Promise.all([get([project, "status"]), get([project, "uploads"])])
    .then((both) => Object.assign({}, ...both), (error) => ({ failure: error.message }));
  return Promise.all(projects.map(async (it) => ({ ...it, ...(await statusOf(it.project)) })));
}

function resultsOf({ failure, uploads, exact }) {
  if (failure) return el("span", { class: "error" }, failure);
  if (uploads.some((it) => it.stopped)) return el("span", { class: "warning" }, "An upload stopped");
  return badge(uploads.length ? "uploading" : exact ? "exact" : "live");
}

function render(projects) {
  if (!projects.length) {
    return card(null, empty("No projects yet", may("admin") && "A project holds the annotations of one task. Drop a file here to begin."));
  }
  const total = (title, name, wide) => ({ title, number: true, wide, cell: (row) => (name in row ? count(row[name]) : "–") });
  return card(null, table([
    { title: "Project", cell: (row) => link(address(row.project), row.project) },
    { title: "Kind", wide: true, cell: (row) => row.kind },
    { title: "Method", wide: true, cell: (row) => row.method },
    total("Answers", "annotations"),
    total("Items", "items", true),
    total("Annotators", "annotators", true),
    { title: "Settled", number: true, cell: (row) => percent(row.items ? row.settled / row.items : null) },
    { title: "Results", cell: resultsOf },
  ], projects, { key: (row) => row.project }));
}

export const projectsPage = () => [
  heading("Projects", "", may("admin") && [
    button("From a file", () => upload(null), { class: "primary" }),
    button("New project", () => editProject(null)),
    button("Restore", restore),
  ]),
  region(load, render, { poll: (projects) => (projects.some((row) => row.failure || row.uploads.some((it) => !it.stopped)) ? RETRY_MS : Infinity) }),
];
