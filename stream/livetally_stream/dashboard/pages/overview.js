import { address } from "../address.js";
import { call, get, hasToken, route } from "../api.js";
import { bars } from "../charts.js";
import { el } from "../dom.js";
import { ago, count, describeRule, percent, plural } from "../format.js";
import { download } from "../forms/export.js";
import { deleteProject, editProject } from "../forms/settings.js";
import { upload } from "../forms/upload.js";
import { region } from "../live.js";
import { badge, button, card, empty, heading, muted, scroller, table, text, tile } from "../parts.js";
import { may } from "../session.js";
import { attention } from "./attention.js";
import { forecastTiles, historyCard } from "./history.js";
import { unfinishedUploads } from "./uploads.js";
import { totalsCard } from "./totals.js";

const RESYNCS_SHOWN = 40;
const STATES = ["settled", "disputed", "open"];

function tiles(project) {
  async function load() {
    const status = await get([project, "status"]);
    return { ...status, sinceExact: status.last_exact_at ? ago(status.last_exact_at) : "never" };
  }
  const render = (status) => [
    tile("Answers", count(status.annotations), `from ${plural(status.annotators, "annotator")}`),
    tile("Settled", percent(status.items ? status.settled / status.items : null), `of ${plural(status.items, "item")}`),
    tile("Agreement", percent(status.last_resync?.agreement), "at the last resync"),
    tile("Last exact", status.exact ? "now" : status.sinceExact, status.exact ? "equal to the batch" : "estimates are live"),
  ];
  const node = el("div", { class: "contents" });
  return el("div", { class: "tiles" },
    region(load, render, { node, poll: (status) => (status.exact ? Infinity : 5000) }), forecastTiles(project));
}

function describeLeaderboard({ left_bias: bias, groups }) {
  const apart = ` The competitors fall into ${count(groups)} groups that were never compared, so scores mean something only within one.`;
  return `Between equals, the left side wins ${percent(1 / (1 + Math.exp(-bias)), 1)}.${groups > 1 ? apart : ""}`;
}

const progress = (status, { project, settle, method }) => card("Progress",
  el("div", { class: "shares" }, STATES.filter((state) => status[state]).map((state) =>
    el("span", { class: state, style: { flex: status[state] } }))),
  el("div", { class: "row" }, STATES.map((state) =>
    el("a", { href: address(project, "items", { state }) }, badge(state), ` ${count(status[state])}`))),
  muted(describeRule(settle)),
  ...status.notes.map((note) => muted(note)),
  status.leaderboard && muted(describeLeaderboard(status.leaderboard)),
  method === "auto" && status.choice &&
    muted("The last resync chose ", el("strong", {}, status.choice.model), `, since ${status.choice.reason}.`));

function firstSteps({ project, kind, classes }) {
  if (!may("write", project)) return card(null, empty("No annotations yet"));
  const box = [10, 20, 110, 80];
  const examples = {
    multilabel: classes?.slice(0, 1), tags: ["sunset"], number: 4.2, vector: [1, 2], box, boxes: [box], ranking: ["b", "a"],
    mask: { size: [100, 100], polygons: [[10, 10, 90, 10, 50, 90]] }, keypoints: [[10, 20]], pairwise: "a",
    points: [[12, 40]], segments: [{ start: 1.5, end: 2.25 }],
    "labelled-boxes": [{ box, label: classes?.[0] ?? "cat" }], spans: [{ start: 0, end: 4, label: classes?.[0] ?? "name" }],
  };
  const about = kind === "pairwise" ? { left: "a", right: "b" } : { item: "item-1" };
  const record = JSON.stringify({ ...about, annotator: "p1", value: examples[kind] ?? classes?.[0] ?? "cat" });
  const url = new URL(route([project, "annotations"]), location.href);
  const header = hasToken() ? '    -H "Authorization: Bearer $LIVETALLY_TOKEN" \\\n' : "";
  return card(null, empty("No annotations yet", "Drop a file here, or send one. It will appear at once.",
    scroller("A command", el("pre", {}, `curl ${url} \\\n${header}    -d '${record.replaceAll("'", "'\\''")}'`))));
}

function drift({ resyncs }) {
  const drifts = resyncs.slice(0, RESYNCS_SHOWN).reverse().map((resync) => ({
    value: resync.drift,
    note: `${percent(resync.drift, 2)} at ${plural(resync.annotations, "answer")}, in ${resync.seconds} s`,
  }));
  return card("Drift at each resync",
    bars("Drift at each resync", drifts, { format: (share) => percent(share, 1), ends: ["earlier", "latest"], slots: RESYNCS_SHOWN, least: 0.01 }),
    muted("How far the live estimates were from the exact ones."));
}

const rejections = ({ rejected }) => card("Latest rejected records", rejected.length
  ? table([
    { title: "Reason", cell: (row) => text(row.reason) },
    { title: "Record", wide: true, cell: (row) => el("code", {}, text(row.record)) },
  ], rejected, { key: (row) => `${row.partition} ${row.offset} ${row.index}` })
  : muted("None."));

export function overviewPage(project, query) {
  async function resync() {
    await call("POST", route([project, "resync"]));
    return "A resync will run as soon as everything sent is counted.";
  }
  const title = (settings) => heading(project, `${settings.kind} · ${settings.method}`,
    may("write", project) && [button("Upload", () => upload(project), { class: "primary" }), button("Resync", resync)],
    button("Export", () => download(settings)),
    button("Settings", () => editProject(project)),
    may("admin", project) && button("Delete", () => deleteProject(project), { class: "danger" }));
  const state = ([status, settings]) => (status.items ? progress(status, settings) : firstSteps(settings));
  return [
    region(() => get([project]), title),
    unfinishedUploads(project),
    totalsCard(project, query),
    tiles(project),
    el("div", { class: "columns even" },
      attention(project),
      region(() => Promise.all([get([project, "status"]), get([project])]), state)),
    historyCard(project, query),
    el("div", { class: "columns even" },
      region(() => get([project, "resyncs"]), drift),
      region(() => get([project, "rejected"], { limit: 5 }), rejections)),
  ];
}
