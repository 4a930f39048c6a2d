import { Outage, address, get } from "./api.js";
import { el } from "./dom.js";
import { count, percent } from "./format.js";
import { editProject } from "./forms.js";
import { region } from "./live.js";
import { badge, button, card, empty, heading, link, table } from "./parts.js";

async function load() {
  const { projects } = await get([]);
  // One project in trouble must not hide the others.
  const statusOf = (project) => get([project, "status"]).catch((error) => ({ problem: error }));
  const rows = await Promise.all(projects.map(async (it) => ({ ...it, ...(await statusOf(it.project)) })));
  return rows.map(({ problem, ...row }) => ({ ...row, problem: problem instanceof Outage && problem.message }));
}

function render(projects) {
  if (!projects.length) {
    return card(null, empty("No projects yet", "A project holds the annotations of one task. Create one to begin."));
  }
  const total = (title, name) => ({ title, number: true, cell: (row) => count(row[name] ?? 0) });
  return card(null, table([
    { title: "Project", cell: (row) => link(address(row.project), row.project) },
    { title: "Kind", cell: (row) => row.kind },
    { title: "Method", cell: (row) => row.method },
    total("Answers", "annotations"),
    total("Items", "items"),
    total("Annotators", "annotators"),
    { title: "Settled", number: true, cell: (row) => percent(row.items ? row.settled / row.items : null) },
    { title: "Results", cell: (row) => (row.problem ? el("span", { class: "error" }, row.problem) : badge(row.exact ? "exact" : "live")) },
  ], projects));
}

export const projectsPage = () => [
  heading("Projects", "", button("New project", () => editProject(), { class: "primary" })),
  region(load, render),
];
