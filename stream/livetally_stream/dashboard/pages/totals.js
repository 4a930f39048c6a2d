// The overview's audited accuracy and totals.

import { address } from "../address.js";
import { call, get, route } from "../api.js";
import { el } from "../dom.js";
import { extent } from "../drawings/plotting.js";
import { interval } from "../drawings/scores.js";
import { count, percent, plural } from "../format.js";
import { options } from "../forms/dialog.js";
import { Listing } from "../listing.js";
import { invalidate, pageSignal, refresh, region } from "../live.js";
import { button, card, muted, scroller, table, text } from "../parts.js";
import { may } from "../session.js";

const REST_MS = 10_000; // between runs, while the audit is growing
const ITEMS_SAMPLED = 50; // for the names of their metadata's fields
const NAMES = {
  accuracy: "Accuracy", settled_accuracy: "Accuracy of settled items",
  similarity: "Similarity to the truth", settled_similarity: "Similarity of settled items", mean: "Mean",
};

let kept = {}; // the last result, which serves again until anything more is sent

const nameOf = (measure) => (measure.startsWith("share:") ? `Share of ${measure.slice("share:".length)}` : NAMES[measure] ?? measure);
const isHeadline = ({ measure }) => /^(settled_)?(accuracy|similarity)$/.test(measure);

// A mean keeps enough digits for the ends of its interval to differ.
function formatOf({ measure, low, high }) {
  if (measure !== "mean") return (share) => percent(share, 1);
  const digits = high > low ? Math.min(Math.max(1 - Math.floor(Math.log10(high - low)), 0), 12) : 2;
  return (number) => number.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

const valueOf = (row) => formatOf(row)(row.value);
const rangeOf = (row) => (row.low == null ? "too few audited" : [row.low, row.high].map(formatOf(row)).join(" to "));

// Fields such as a picture's address, which differ on every item, make no groups.
async function groupingFields(project) {
  const { items } = await get([project, "items"], { limit: ITEMS_SAMPLED });
  const byField = Map.groupBy(items.flatMap((it) => Object.entries(it.metadata ?? {})), ([field]) => field);
  const repeats = (pairs) => new Set(pairs.map(([, value]) => JSON.stringify(value))).size < pairs.length;
  return [...byField].filter(([, pairs]) => repeats(pairs)).map(([field]) => field);
}

// Totals run the batch six times. So they are worked out in the background, and again only when
// the audit has changed or the user asks, however many answers stream in.
class Totals {
  result = null;
  isWorking = false;
  #run = { restUntil: 0 };

  constructor(project) {
    this.project = project;
  }

  keepUp(status, by) {
    const hasGrown = status.audited !== this.#run.audited && !this.isWorking && performance.now() > this.#run.restUntil;
    if (by !== this.#run.by || hasGrown) this.#start(status, by);
  }

  forget() {
    this.#run.request?.abort();
    [this.#run, kept] = [{}, {}];
  }

  async #start({ audited, annotations, release, epoch }, by) {
    this.#run.request?.abort();
    const run = (this.#run = { audited, by, request: new AbortController() });
    const [signal, key] = [AbortSignal.any([pageSignal(), run.request.signal]), JSON.stringify([this.project, release, epoch, by])];
    this.isWorking = key !== kept.key;
    const result = this.isWorking ? await this.#read(by, signal) : kept.result;
    if (signal.aborted) return;
    [this.result, this.isWorking, run.restUntil] = [{ ...result, audited, annotations, by }, false, performance.now() + REST_MS];
    if (!result.problem) kept = { key, result };
    invalidate();
  }

  #read(by, signal) {
    return Promise.all([call("GET", route([this.project, "totals"], { by }), { signal }), groupingFields(this.project)])
      .then(([found, fields]) => ({ ...found, fields }), (error) => ({ problem: error.message, fields: this.result?.fields }));
  }
}

const headline = (row) => el("div", { class: "tile", role: "group", "aria-label": nameOf(row.measure) },
  el("span", { class: "muted" }, nameOf(row.measure)), el("strong", {}, valueOf(row)),
  el("small", {}, row.low == null ? "the method's own claim, since too few are audited" : `95% interval: ${rangeOf(row)}`));

function figures(title, rows, nameIn) {
  const ends = extent(rows.flatMap((row) => [row.low ?? row.value, row.high ?? row.value]));
  return scroller(`Each ${title.toLowerCase()}`, table([
    { title, cell: (row) => text(nameIn(row)) },
    { title: "Value", number: true, cell: valueOf },
    { title: "95% interval", number: true, cell: (row) => el("span", { class: "whole" }, rangeOf(row)) },
    { title: "Drawn to scale", unseen: true, wide: true, cell: (row) => row.low != null && interval({ ...row, estimate: row.value }, ends) },
    { title: "Audited", number: true, wide: true, cell: (row) => count(row.n) },
  ], rows));
}

function picker(listing, label, name, choices, chosen) {
  function onchange({ target }) {
    listing.choose({ [name]: target.value });
    refresh();
  }
  return el("label", { class: "row muted", "data-key": name }, label, el("select", { onchange }, options(choices, chosen)));
}

function findings(listing, { totals, notes, by }) {
  const overall = totals.filter((row) => row.group === null);
  const others = overall.filter((row) => !isHeadline(row));
  const { measure } = overall.find((row) => row.measure === listing.query.measure) ?? overall[0] ?? {};
  const groups = totals.filter((row) => row.group !== null && row.measure === measure);
  return [
    el("div", { class: "overall" },
      el("div", { class: "tiles" }, overall.filter(isHeadline).map(headline)),
      others.length > 0 && figures("Total", others, (row) => nameOf(row.measure))),
    groups.length > 0 && [
      el("div", { class: "row" }, el("h3", { class: "grow" }, "By ", text(by)),
        picker(listing, "Show", "measure", overall.map((row) => [row.measure, nameOf(row.measure)]), measure)),
      figures("Group", groups, (row) => row.group),
    ],
    notes.map((note) => el("p", { class: "warning" }, note)),
  ];
}

const toAudit = (project, words) => may("write", project) && el("a", { href: address(project, "review", { queue: "audit" }) }, words);

const noAudit = (project) => card("Accuracy is not audited yet", el("p", {},
  "Annotators can agree and still be wrong. In an audit, you give the true values of a random sample without seeing the estimates. ",
  "That measures the accuracy, and corrects the totals. ", toAudit(project, "Start an audit") || "It takes a token that can write."));

export function totalsCard(project, query) {
  const [listing, totals] = [new Listing(project, "overview", query), new Totals(project)];
  async function load() {
    const [{ kind }, status] = await Promise.all([get([project]), get([project, "status"])]);
    if (kind === "pairwise" || !status.annotations) return null;
    if (!status.audited) return { isAudited: false };
    const { by = "", measure } = listing.query;
    if (!status.erasing) totals.keepUp(status, by);
    const { result, isWorking } = totals;
    return { isAudited: true, by, measure, result, isWorking, isBehind: result?.audited !== status.audited };
  }
  function render({ by, result, isWorking }) {
    const fields = new Set([...(result?.fields ?? []), "week", by].filter(Boolean));
    const basis = result?.totals && `From ${plural(result.audited, "audited item")}, when there were ${plural(result.annotations, "answer")}. `;
    return el("section", { class: "card stack totals", "aria-busy": String(isWorking) },
      el("div", { class: "row" }, el("h2", { class: "grow" }, "Audited accuracy and totals"),
        el("div", { class: "row" },
          picker(listing, "Group by", "by", [["", "nothing"], ...fields], by),
          button("Update", () => totals.forget(), { "aria-disabled": isWorking && "true" }))),
      result?.problem ? el("p", { class: "error" }, result.problem) : result && findings(listing, result),
      muted(isWorking ? "Working out the totals… " : basis, toAudit(project, "Audit more items")));
  }
  return region(load, (found) => found && (found.isAudited ? render(found) : noAudit(project)),
    { node: el("div", { class: "contents" }, " "), poll: (found) => (found?.isBehind ? REST_MS : Infinity) });
}
