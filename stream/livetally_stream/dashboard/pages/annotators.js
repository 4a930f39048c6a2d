import { address } from "../address.js";
import { get } from "../api.js";
import { bars } from "../charts.js";
import { el } from "../dom.js";
import { count, decimal, percent, plural } from "../format.js";
import { banButton, pauseButton } from "../forms/ban.js";
import { Listing } from "../listing.js";
import { region } from "../live.js";
import { actions, button, card, empty, heading, link, meter, table } from "../parts.js";
import { may } from "../session.js";
import { standing } from "../standing.js";

const FILTERS = { "": "Counted", flagged: "Flagged", paused: "Paused", banned: "Banned" };

function distribution({ counts }) {
  const edge = (bin) => decimal(bin / counts.length);
  const data = counts.map((value, bin) => ({ value, note: `${plural(value, "annotator")} from ${edge(bin)} to ${edge(bin + 1)}` }));
  return card("Distribution of quality", bars("Annotators by quality", data, { format: count, ends: ["0", "0.25", "0.5", "0.75", "1"] }));
}

export function annotatorsPage(project, query) {
  const listing = new Listing(project, "annotators", { order: "quality", ...query });
  function sortable(title, order) {
    const { order: current, descending } = listing.query;
    const flip = () => listing.choose({ order, descending: current === order && !descending ? "true" : "" });
    const sort = current === order ? (descending ? "descending" : "ascending") : null;
    return { title: button(title, flip, { class: "quiet", repeats: true }), sort };
  }
  async function load() {
    const { order, descending, only, search } = listing.query;
    const found = await listing.read([project, "annotators"], { order, descending, only, search });
    const isListed = (row) => only === "banned" || only === "paused" || search || !row.banned;
    return { ...found, annotators: found.annotators.filter(isListed), filtered: Boolean(only || search) };
  }
  const render = ({ annotators, next, filtered, list }) => card(null,
    annotators.length
      ? table([
        { ...sortable("Annotator", "id"), cell: (row) => link(address(project, "annotator", { id: row.annotator }), row.annotator) },
        { ...sortable("Quality", "quality"), cell: (row) => !row.banned && meter(row.quality, row.quality_low, row.quality_high) },
        { ...sortable("Answers", "n"), number: true, wide: true, cell: (row) => count(row.n) },
        { title: "On gold", number: true, wide: true, cell: (row) => el("span", { class: "whole" }, row.gold_n ? `${percent(row.gold_accuracy)} of ${count(row.gold_n)}` : "–") },
        { title: "Standing", cell: standing },
        { title: "Reason", wide: true, cell: (row) => el("span", { class: "muted" }, row.reason) },
        may("admin", project) && actions((row) => (listing.query.only === "paused" ? pauseButton : banButton)(project, row, { class: "quiet" })),
      ], annotators, { key: (row) => row.annotator, list })
      : filtered
        ? empty("No one matches", "Try another search or filter.")
        : empty("No annotators yet", "They appear with their first answer."),
    listing.pager(next));
  return [
    heading("Annotators", "Flags and accuracy on gold are renewed at each resync."),
    region(() => get([project, "qualities"]), distribution),
    el("div", { class: "row" }, listing.filters("only", FILTERS, { class: "row grow" }), listing.search("Search annotators")),
    region(load, render),
  ];
}
