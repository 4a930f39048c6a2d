// An item's answers, each shaded by its weight, with its estimate.

import "./highlight.js";
import { el, svg } from "../dom.js";
import { labelsIn, percent, rounded, shortened } from "../format.js";
import { table, text } from "../parts.js";
import { box, boxes, keypoints, labelledBoxes, mask, points } from "./pictures.js";
import { across, chart, extent, marked, scale, width } from "./plotting.js";
import { record } from "./scores.js";
import { tally } from "./tallies.js";
import { spans, words } from "./texts.js";
import { segments } from "./timelines.js";

const MOST_OPTIONS = 30;
const MOST_COORDINATES = 100;
const MOST_MARKED = 200;

// A row for each label, with the count of the answers that `counts` for it.
function votes(rows, answers, counts, isChosen) {
  const gave = new Map(rows.map(([label]) => [label, answers.filter((answer) => counts(answer.value, label))]));
  const most = Math.max(...[...gave.values()].map((own) => own.length));
  return table([
    { title: "Label", cell: ([label]) => el("span", { class: isChosen(label) && "chosen" }, text(label)) },
    { title: "Answers", cell: ([label]) => tally(gave.get(label), most) },
    { title: "Probability", number: true, cell: ([, share]) => percent(share, 1) },
  ], rows);
}

const names = (value, label) => labelsIn(value).some((each) => each.toLowerCase() === label.toLowerCase());

// A value that is only proposed may have labels that the probabilities lack.
const including = (probabilities, chosen) =>
  Object.entries({ ...Object.fromEntries([chosen].flat().map((label) => [label, null])), ...probabilities });

function labels({ estimate, probabilities }, answers) {
  const rows = including(probabilities, estimate).sort((a, b) => b[1] - a[1])
    .filter(([label], place) => place < 10 || names(estimate, label) || answers.some((answer) => names(answer.value, label)));
  const spellings = Map.groupBy(rows, ([label]) => label.toLowerCase());
  const counts = (value, label) => (spellings.get(label.toLowerCase()).length > 1 ? labelsIn(value).includes(label) : names(value, label));
  return votes(rows, answers, counts, (label) => [estimate].flat().includes(label));
}

function ordinal({ estimate, probabilities }, answers, { classes }) {
  const isShown = (label) => classes.length <= MOST_OPTIONS || answers.some((answer) => names(answer.value, label));
  const rows = classes.filter(isShown).map((label) => [label, probabilities?.[label]]);
  return votes(rows, answers, names, (label) => label === estimate);
}

function taxonomy({ estimate, probabilities }, answers) {
  const isUnder = (path, node) => `${path}/`.toLowerCase().startsWith(`${node}/`.toLowerCase());
  const rows = including(probabilities, estimate).sort(([a], [b]) => (`${a}/` < `${b}/` ? -1 : 1));
  return votes(rows, answers, isUnder, (node) => isUnder(estimate, node));
}

function number({ estimate }, answers) {
  const ends = extent([estimate, ...answers.map((answer) => answer.value)]);
  const x = scale(ends, 20, width() - 20);
  return chart(130,
    svg("line", { class: "rule", x1: 20, x2: width() - 20, y1: 100, y2: 100 }),
    ends.map((end, place) => svg("text", { x: place ? width() - 20 : 20, y: 120, "text-anchor": place ? "end" : "start" }, rounded(end))),
    answers.map((answer, place) => marked("circle", answer, { cx: x(answer.value), cy: 85 - (place % 5) * 14, r: 5 })),
    svg("line", { class: "estimate", x1: x(estimate), x2: x(estimate), y1: 12, y2: 104 }));
}

function vector({ estimate }, answers) {
  if (estimate.length === 1) {
    return number({ estimate: estimate[0] }, answers.map((answer) => ({ ...answer, value: answer.value[0] })));
  }
  const shown = (values) => values.slice(0, MOST_COORDINATES);
  const ends = extent([estimate, ...answers.map((answer) => answer.value)].flatMap(shown));
  const [x, y] = [scale([0, shown(estimate).length - 1], 12, width() - 12), scale(ends, 226, 16)];
  const points = (values) => shown(values).map((value, place) => `${x(place)},${y(value)}`).join(" ");
  return chart(244,
    shown(estimate).map((_, place) => svg("line", { class: "rule", x1: x(place), x2: x(place), y1: 16, y2: 226 })),
    ends.map((end) => svg("text", { x: 12, y: y(end) + (end === ends[0] ? 13 : -4) }, rounded(end))),
    answers.map((answer) => marked("polyline", answer, { points: points(answer.value) })),
    svg("polyline", { class: "estimate", points: points(estimate) }));
}

// A row for each option, in the estimate's order. A line runs through the places that one answer gave.
function ranking({ estimate }, answers) {
  const options = estimate.slice(0, MOST_OPTIONS);
  const x = scale([0, estimate.length - 1], 14, width() - 14);
  const y = (row) => 44 + 32 * row;
  function points(ranked) {
    const last = (ranked.length + estimate.length - 1) / 2;
    const place = (option) => (ranked.includes(option) ? ranked.indexOf(option) : last);
    return options.map((option, row) => `${x(place(option))},${y(row)}`).join(" ");
  }
  const every = Math.ceil(estimate.length / 15);
  return chart(y(options.length) - 22,
    estimate.map((_, place) => place % every === 0 &&
      svg("text", { x: x(place), y: 14, "text-anchor": "middle" }, String(place + 1))),
    options.map((_, row) => svg("line", { class: "rule", x1: 6, x2: width() - 6, y1: y(row), y2: y(row) })),
    answers.map((answer) => marked("polyline", answer, { points: points(answer.value) })),
    options.map((_, row) => svg("circle", { class: "estimate", cx: x(row), cy: y(row), r: 4 })),
    shortened(options, across()).map((name, row) => svg("text", { class: "name", x: 6, y: y(row) - 8 }, name, svg("title", {}, options[row]))));
}

const DRAWINGS = new Map(Object.entries({
  binary: labels, categorical: labels, choice: labels, multilabel: labels, tags: labels, ordinal, taxonomy,
  number, vector, ranking, box, boxes, "labelled-boxes": labelledBoxes, points, keypoints, mask,
  text: words, spans, segments, pairwise: record,
}));

export const drawsOnImage = (kind) => ["box", "boxes", "labelled-boxes", "points", "keypoints", "mask"].includes(kind);

// How many of an item's answers its drawing has. One that counts them has them all.
export const answersDrawn = (kind, { answers }) =>
  ([labels, ordinal, taxonomy, record].includes(DRAWINGS.get(kind)) ? answers.length : Math.min(answers.length, MOST_MARKED));

// The state's answers come heaviest first. Null for a custom kind.
export function drawing(settings, state) {
  const answers = state.answers.slice(0, answersDrawn(settings.kind, state));
  const heaviest = Math.max(answers[0]?.weight ?? 0, Number.MIN_VALUE);
  const shaded = answers.map((answer) => ({ ...answer, shade: 0.12 + (0.88 * Math.max(answer.weight, 0)) / heaviest }));
  return DRAWINGS.get(settings.kind)?.(state, shaded, settings) ?? null;
}
