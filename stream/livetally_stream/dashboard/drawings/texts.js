// Drawings of the kinds that are about words.

import { el, svg } from "../dom.js";
import { percent, shortened } from "../format.js";
import { across, chart, extent, marked, of, scale, tip, width } from "./plotting.js";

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

// The item's `text` with the estimate's outermost spans, if positions could be its characters.
function passage(source, estimate) {
  const characters = typeof source === "string" ? [...source] : [];
  if (!characters.length || estimate.some(({ end }) => end > characters.length)) return null;
  const between = (start, end) => characters.slice(start, Math.min(end, MOST_CHARACTERS)).join("");
  let done = 0;
  const parts = estimate.toSorted((a, b) => a.start - b.start || b.end - a.end).flatMap(({ start, end, label }) => {
    if (start < done || start >= MOST_CHARACTERS) return [];
    const before = between(done, start);
    done = end;
    return [before, el("mark", {}, between(start, end), el("small", {}, label))];
  });
  return el("p", { class: "passage", dir: "auto" }, parts, between(done, Infinity));
}

// A row for the estimate, and one for each of the heaviest answers.
export function spans({ estimate, metadata }, answers) {
  const shown = answers.slice(0, MOST_ROWS);
  const all = [...estimate, ...shown.flatMap((answer) => answer.value)];
  const ends = all.length ? extent(all.flatMap(({ start, end }) => [start, end])) : [0, 0];
  const [x, y] = [scale(ends, 6, width() - 6), (row) => 44 + 32 * row];
  const bar = ({ start, end }, row) => ({ x: x(start), y: y(row) - 6, width: Math.max(x(end) - x(start), 2), height: 12 });
  const about = ({ start, end, label }) => `${label}, ${start}–${end}`;
  return [passage(metadata?.text, estimate), chart(y(shown.length) + 14,
    ends.map((end, place) => svg("text", { x: x(end), y: 12, "text-anchor": place ? "end" : "start" }, String(end))),
    ["Estimate", ...shortened(shown.map((answer) => answer.annotator), across())].map((name, row) => [
      svg("line", { class: "rule", x1: 6, x2: width() - 6, y1: y(row), y2: y(row) }),
      svg("text", { x: 6, y: y(row) - 10 }, name),
    ]),
    shown.map((answer, row) => answer.value.map((span) =>
      marked("rect", answer, { class: "answer solid", ...bar(span, row + 1) }, `${about(span)}: `))),
    estimate.map((span) => svg("rect", { class: "estimate solid", ...bar(span, 0) }, svg("title", {}, about(span)))))];
}
