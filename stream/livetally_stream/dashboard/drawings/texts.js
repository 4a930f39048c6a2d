// Drawings of the kinds that are about words.

import { el, svg } from "../dom.js";
import { percent, plural, shortened } from "../format.js";
import { across, chart, extent, marked, of, scale, tip, width } from "./plotting.js";
import { piecesOf, textOf, unitOf } from "./positions.js";

const MOST_ROWS = 30;
const MOST_TEXTS = 10;
const MOST_CHARACTERS = 20_000;

// The estimate, with each word the more shaded the less sure it is, and then the heaviest answers.
export function words({ estimate, words: listed }, answers) {
  let done = 0;
  const shaded = el("p", { class: "passage", dir: "auto" }, !listed ? el("mark", {}, estimate) : listed.flatMap(({ word, confidence }) => {
    const start = Math.max(estimate.indexOf(word, done), done);
    const gap = estimate.slice(done, start);
    done = start + word.length;
    return [gap, el("span", { class: "word", title: percent(confidence), style: { "--doubt": `${60 * (1 - confidence)}%` } }, word)];
  }));
  return [shaded, answers.slice(0, MOST_TEXTS).map((answer) =>
    el("p", { class: "given", dir: "auto", title: tip(answer), ...of(answer), style: { "--shade": `${100 * answer.shade}%` } }, answer.value))];
}

// The item's text, with the estimate's outermost spans.
function passage(metadata, unit, estimate) {
  const [source, pieces] = [textOf(metadata)?.slice(0, MOST_CHARACTERS), piecesOf(metadata, unit)];
  if (!source) return null;
  const fitting = estimate.filter(({ start, end }) => pieces[start] && pieces[end - 1] && start < end);
  let done = 0;
  const parts = fitting.toSorted((a, b) => a.start - b.start || b.end - a.end).flatMap(({ start, end, label }) => {
    const [from, to] = [pieces[start][0], pieces[end - 1][1]];
    if (from < done || from >= source.length) return [];
    const before = source.slice(done, from);
    done = to;
    return [before, el("mark", {}, source.slice(from, to), el("small", {}, label))];
  });
  const outside = estimate.length - fitting.length;
  return [
    el("p", { class: "passage", dir: "auto" }, parts, source.slice(done)),
    el("p", { class: outside ? "warning" : "muted" }, `Positions are read as ${unit}.`, outside > 0 && ` The text has no place for ${plural(outside, "span")}.`),
  ];
}

// A row for the estimate, and one for each of the heaviest answers.
export function spans({ estimate, metadata }, answers, { project }) {
  const shown = answers.slice(0, MOST_ROWS);
  const all = [...estimate, ...shown.flatMap((answer) => answer.value)];
  const ends = all.length ? extent(all.flatMap(({ start, end }) => [start, end])) : [0, 0];
  const [x, y] = [scale(ends, 6, width() - 6), (row) => 44 + 32 * row];
  const bar = ({ start, end }, row) => ({ x: x(start), y: y(row) - 6, width: Math.max(x(end) - x(start), 2), height: 12 });
  const about = ({ start, end, label }) => `${label}, ${start}–${end}`;
  return [passage(metadata, unitOf(project), estimate), chart(y(shown.length) + 14,
    ends.map((end, place) => svg("text", { x: x(end), y: 12, "text-anchor": place ? "end" : "start" }, String(end))),
    [shown.length ? "Estimate" : "", ...shortened(shown.map((answer) => answer.annotator), across())].map((name, row) => [
      svg("line", { class: "rule", x1: 6, x2: width() - 6, y1: y(row), y2: y(row) }),
      svg("text", { x: 6, y: y(row) - 10 }, name),
    ]),
    shown.map((answer, row) => answer.value.map((span) =>
      marked("rect", answer, { class: "answer solid", ...bar(span, row + 1) }, `${about(span)}: `))),
    estimate.map((span) => svg("rect", { class: "estimate solid", ...bar(span, 0) }, svg("title", {}, about(span)))))];
}
