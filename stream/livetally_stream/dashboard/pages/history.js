// The overview's history and forecast.

import { get } from "../api.js";
import { levelsOf, line } from "../charts.js";
import { el } from "../dom.js";
import { clock, count, duration, percent } from "../format.js";
import { Listing } from "../listing.js";
import { region } from "../live.js";
import { card, muted, text, tile } from "../parts.js";

const PAUSE_MS = 5000;
const POLL_MS = 30_000; // time passes, and annotators cease to be active, with no event
const MARKS_LISTED = 5;
const SPANS = { "": "Hour", day: "Day", month: "Month" };
const FIGURES = { answers: "Answers", settled: "Items settled", agreement: "Agreement", active: "Active annotators", flagged: "Flagged annotators", lag: "Lag, in messages" };
const MARKS = { ban: "Banned", unban: "Lifted the ban on", settings: "Changed" };

let latest = {};

// The last hour's history, which is read again only when it is a few seconds old.
export async function hourOf(project) {
  if (latest.project !== project || performance.now() - latest.time > PAUSE_MS) {
    latest = { project, history: await get([project, "history"]), time: performance.now() };
  }
  return latest.history;
}

const roughly = (number) => count(Number(number.toPrecision(2)));

export function forecastTiles(project) {
  function render({ forecast }) {
    if (!forecast) return [tile("Still needed", "–", "known once items settle"), tile("Time left", "–", "")];
    const { answers, pace, seconds } = forecast;
    const note = pace ? `at ${roughly(60 * pace)} a minute` : "no steady answers lately";
    return [
      tile("Still needed", roughly(answers), answers ? "answers, roughly" : "no item is open"),
      tile("Time left", answers && seconds ? duration(Math.ceil(seconds)) : "–", answers ? note : ""),
    ];
  }
  return region(() => get([project, "history"]), render, { node: el("div", { class: "contents" }), pause: PAUSE_MS, poll: () => POLL_MS });
}

// A step with no sample had no change, so the line stays level until the step before the next.
function pointsOf(samples, step, figure) {
  const known = samples.filter((sample) => sample[figure] != null);
  return known.flatMap((sample, at) => {
    const last = known[at - 1];
    const level = last && sample.time - last.time > 2 * step ? [[sample.time - step, last[figure]]] : [];
    return [...level, [sample.time, sample[figure]]];
  });
}

function charts({ start, end, step, samples, marks }) {
  const noted = marks.map((mark) => ({ ...mark, note: `${MARKS[mark.type]} ${mark.subject}` }));
  const from = Math.max(start, Math.min(end - step, samples[0]?.time ?? end, marks[0]?.time ?? end));
  return [
    el("div", { class: "charts" }, Object.entries(FIGURES).map(([figure, label]) => {
      const points = pointsOf(samples, step, figure);
      const scale = figure === "agreement"
        ? { format: (share) => percent(share, 1), levels: levelsOf(points.map(([, value]) => value)) }
        : { format: count };
      return line(label, points, { start: from, end, marks: noted, ...scale });
    })),
    noted.length > 0 && el("ul", { class: "marks" }, noted.slice(-MARKS_LISTED).map(({ time, type, note }) =>
      el("li", { class: type }, `${clock(time)} `, text(note)))),
    noted.length > MARKS_LISTED && muted(`These are the latest of ${count(noted.length)} marks. Point at one to read it.`),
  ];
}

export function historyCard(project, query) {
  const listing = new Listing(project, "overview", query);
  return card(null,
    el("div", { class: "row title" }, el("h2", { class: "grow" }, "History"), listing.filters("span", SPANS)),
    region(() => get([project, "history"], { span: listing.query.span }), charts, { pause: PAUSE_MS, poll: () => POLL_MS }));
}
