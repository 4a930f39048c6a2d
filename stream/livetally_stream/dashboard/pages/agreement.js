import { address } from "../address.js";
import { call, route } from "../api.js";
import { el } from "../dom.js";
import { count, decimal } from "../format.js";
import { region } from "../live.js";
import { button, card, heading, link, muted, table, text, tile } from "../parts.js";

const range = ({ low, high }) => (low == null ? "–" : `${decimal(low)} to ${decimal(high)}`);
const kappaColumns = [
  { title: "Kappa", number: true, cell: (row) => decimal(row.value) },
  { title: "95% interval", number: true, wide: true, cell: range },
];
const lowestFirst = (rows) => rows.toSorted((a, b) => (a.value ?? 2) - (b.value ?? 2));

export function agreementPage(project) {
  const who = (id) => link(address(project, "annotator", { id }), id);
  const coefficient = (name, it) => it.value != null && tile(name, decimal(it.value), `95% interval: ${range(it)}`);
  const render = (found) => [
    el("div", { class: "tiles" },
      coefficient("Krippendorff's alpha", found.krippendorff_alpha),
      coefficient("Fleiss's kappa", found.fleiss_kappa),
      tile("Items", count(found.items), "with two answers or more")),
    el("div", { class: "columns" },
      found.classes.length > 0 && el("div", {}, card("For each class", table([
        { title: "Class", cell: (row) => text(row.class) },
        { title: "Answers", number: true, cell: (row) => count(row.n) },
        ...kappaColumns,
      ], lowestFirst(found.classes)))),
      card("Between annotators", found.pairs.length
        ? [table([
          { title: "Pair", cell: (row) => [who(row.first), " and ", who(row.second)] },
          { title: "Items", number: true, cell: (row) => count(row.n) },
          ...kappaColumns,
        ], lowestFirst(found.pairs)), muted("The pairs that share the most items, with those who agree least first.")]
        : muted("Pairs are compared on labels, once they share ten items."))),
  ];
  return [
    heading("Agreement", "1 is full agreement, and 0 is chance. It reads every answer, so it is measured only when you ask.",
      button("Measure again", () => "Measuring…")),
    region(() => call("GET", route([project, "agreement"])), render, { pause: Infinity }),
  ];
}
