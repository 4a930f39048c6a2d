// What the drawings of every kind share.

import { svg } from "../dom.js";
import { decimal } from "../format.js";

// On a phone a drawing is narrower, rather than scaled down with its labels.
export const width = () => Math.min(560, innerWidth - 70);

// What ties a mark to its answer's row.
export const of = (answer) => ({ "data-annotator": answer.annotator });
export const tip = (answer) => `${answer.annotator}, weight ${decimal(answer.weight)}`;
export const marked = (tag, answer, attributes, note = "") =>
  svg(tag, { class: "answer", opacity: answer.shade, ...of(answer), ...attributes }, svg("title", {}, note + tip(answer)));
export const extent = (numbers) =>
  [numbers.reduce((a, b) => Math.min(a, b)), numbers.reduce((a, b) => Math.max(a, b))];
export const scale = ([low, high], from, to) => (number) =>
  high > low ? from + ((number - low) / (high - low)) * (to - from) : (from + to) / 2;
export const chart = (height, ...marks) =>
  svg("svg", { viewBox: `0 0 ${width()} ${height}`, role: "img", "aria-label": "The answers" }, marks);

// The characters that fit across a drawing.
export const across = () => Math.floor(width() / 7);
