import { address } from "../address.js";
import { call, fetchFile, get, route } from "../api.js";
import { heatMap, line } from "../charts.js";
import { el } from "../dom.js";
import { clock, comparison, confidence, count, decimal, estimateOf, percent, plural, summary } from "../format.js";
import { banButton, pauseButton } from "../forms/ban.js";
import { askToErase, askToMerge, downloadPersonalData } from "../forms/person.js";
import { Listing } from "../listing.js";
import { region } from "../live.js";
import { button, card, empty, heading, link, muted, save, table, text, tile } from "../parts.js";
import { may } from "../session.js";
import { FLAGS, standing } from "../standing.js";
import { actionColumns, actionKey } from "./actions.js";

const PAUSE_MS = 15_000; // finding their answers reads every item
const FIRST_SHOWN = 25;
const ACTIONS_SHOWN = 20;

// Someone with no answers in force has no state, but their actions may say why. After a ban is
// lifted, for one, their answers come back only with the resync.
async function loadState(project, annotator, loadActions) {
  const read = () => get([project, "annotators", annotator]).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  const state = await read();
  if (state) return state;
  const [{ exact }, { actions }] = await Promise.all([get([project, "status"]), loadActions()]);
  const absent = {
    annotator,
    into: actions.find((it) => it.into)?.into,
    paused: actions.some((it) => it.action === "pause" && it.in_force),
    returning: !exact && actions.some((it) => it.action === "unban"),
  };
  return (await read()) ?? absent; // the resync may just have ended
}

function figures({ project, classes }, state) {
  if (state.into) {
    return card(null, empty("Merged", "This id's answers now belong to ", link(address(project, "annotator", { id: state.into }), state.into), "."));
  }
  if (state.returning) return card(null, empty("Being counted again", "The ban is lifted. Their answers come back with the resync."));
  if (state.banned) return card(null, empty("Banned", "Their answers are kept, but count for nothing until the ban is lifted."));
  if (state.n == null) return card(null, empty("No answers in force", "Nothing that this id has sent counts in this project."));
  return [
    state.flag && card(`Flagged as ${state.flag}`, el("p", {}, FLAGS[state.flag]), muted("The evidence: ", state.reason, ".")),
    el("div", { class: "tiles" },
      tile("Quality", confidence(state.quality), `by agreement; ${decimal(state.quality_low)} to ${decimal(state.quality_high)}`),
      tile("Answers", count(state.n), "in force"),
      tile("Accuracy on gold", percent(state.gold_accuracy), `over ${plural(state.gold_n, "answer")}`),
      state.misses != null && tile("Misses", percent(state.misses), "of the objects"),
      state.inventions != null && tile("Inventions", percent(state.inventions), "of their marks"),
      state.left_bias != null && tile("Picks the left", percent(1 / (1 + Math.exp(-state.left_bias))), "between equals"),
      state.audit_n > 0 && tile("Audited accuracy", percent(state.audit_accuracy), `95% interval: ${percent(state.audit_low)} to ${percent(state.audit_high)}`)),
    state.confusion && card("Confusion", heatMap(state.confusion, classes ?? [])),
  ];
}

const overTime = (trend) => trend.length > 1 && card("Quality over time",
  line("Agreement with the others", trend.map(({ agreement }, place) => [place, agreement]),
    { format: percent, levels: [0, 1], start: 0, end: trend.length - 1, when: (place) => clock(trend[place].time) }),
  muted(`Each point is the mean of about ${trend[0].answers} answers, in the order that they were given.`));

function answersCard(project, annotator, listing, { kind, answers, found, complete }) {
  const shown = listing.query.all ? answers : answers.slice(0, FIRST_SHOWN);
  const download = async () => save(await fetchFile(route([project, "export"], { of: "annotations", annotator })));
  const toItem = (item) => link(address(project, "item", { id: item }), item);
  const isPairs = kind === "pairwise";
  return card("Their answers",
    table([
      { title: "Item", cell: (row) => (isPairs ? [toItem(row.left), " and ", toItem(row.right)] : toItem(row.item)) },
      { title: "Answer", cell: (row) => text(isPairs ? comparison(row) : summary(kind, row.value)) },
      !isPairs && { title: "Estimate", cell: (row) => text(estimateOf(kind, row)) },
      { title: "Agreement", number: true, wide: true, cell: (row) => percent(row.agreement) },
      { title: "Given", number: true, wide: true, cell: (row) => clock(Date.parse(row.time) / 1000) },
    ], shown, { key: (row) => JSON.stringify([row.item, row.left, row.right, row.context, row.id]), list: listing.address() }),
    el("div", { class: "row end pager" },
      el("span", { class: "muted grow" }, `The latest ${count(shown.length)} of ${count(found)}${complete ? "" : ", from only a part of this large project"}.`),
      shown.length < answers.length && button("Show more", () => listing.choose({ all: "true" })),
      button("Download all", download)));
}

const actionsCard = (project, { actions, next }) => actions.length > 0 &&
  card("Actions", table(actionColumns(project), actions, { key: actionKey }), next && muted(`These are the latest ${ACTIONS_SHOWN}.`));

const personCard = (project, annotator) => card("This person's data",
  el("div", { class: "row" },
    may("admin", project) && button("Download their data", () => downloadPersonalData(project, annotator)),
    button("Merge into another id", () => askToMerge(project, annotator)),
    may("admin", project) && button("Erase", () => askToErase(project, annotator), { class: "danger" })));

export function annotatorPage(project, query) {
  const { id = "" } = query;
  const listing = new Listing(project, "annotator", query);
  const loadActions = () => get([project, "actions"], { annotator: id, descending: true, limit: ACTIONS_SHOWN });
  const title = (state) => heading(state.annotator, standing(state),
    may("admin", project) && !state.into && [pauseButton(project, state), banButton(project, state, { class: !state.banned && "danger" })]);
  const render = ([settings, state]) => [title(state), figures(settings, state)];
  async function loadWork() {
    const [{ kind }, work] = await Promise.all([get([project]), call("GET", route([project, "work"], { annotator: id }))]);
    return { kind, all: listing.query.all, ...work };
  }
  return [
    region(() => Promise.all([get([project]), loadState(project, id, loadActions)]), render),
    region(loadActions, (found) => actionsCard(project, found), { node: el("div", { class: "contents" }, " ") }),
    region(loadWork, (work) => work.found > 0 && [overTime(work.trend), answersCard(project, id, listing, work)], { pause: PAUSE_MS }),
    id && may("write", project) && personCard(project, id),
  ];
}
