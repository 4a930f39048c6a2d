// Drawings of the kinds that mark a picture.

import { el, svg } from "../dom.js";
import { percent } from "../format.js";
import { paintMasks } from "./masks.js";
import { extent, marked } from "./plotting.js";

// By address: a picture's size, or null if it would not load. So a redraw need not wait, or jump.
const sizes = new Map();

const urlOf = (metadata) => (/^(https?:|data:image\/)/i.test(metadata?.image_url) && typeof metadata.image_url === "string" ? metadata.image_url : null);
const failure = (url) => el("p", { class: "warning" }, `Its picture could not be loaded from ${url.slice(0, 200)}`);

// `onsize` gets its size, at once if that is known. If it fails, a note follows its `figure`.
function image(metadata, onsize) {
  const url = urlOf(metadata);
  if (!url || sizes.get(url) === null) return null;
  if (sizes.has(url)) onsize?.(sizes.get(url));
  function onload({ target }) {
    sizes.set(url, [target.naturalWidth, target.naturalHeight]);
    onsize?.(sizes.get(url));
  }
  function onerror({ target }) {
    sizes.set(url, null);
    target.closest(".figure")?.append(failure(url));
    target.remove();
  }
  return el("img", { src: url, alt: "The item", onload, onerror });
}

const figure = (metadata, content, attributes) =>
  el("div", { class: "figure", ...attributes }, content, sizes.get(urlOf(metadata)) === null && failure(urlOf(metadata)));

export const photo = (metadata) => urlOf(metadata) && figure(metadata, image(metadata), { "data-key": urlOf(metadata) });

// `view` is the area that the picture shows, in the answers' units.
function frame(picture, view, [width, height] = view.slice(2)) {
  picture.view = view;
  picture.style.setProperty("aspect-ratio", `${width} / ${height}`);
  picture.style.setProperty("max-width", `${(30 * width) / height}rem`);
}

// Draws marks over the item's image, or else over an area that holds all the points and
// the state's `reach`, if it has one.
// Captions are HTML, so that they keep their size whatever the units.
function overlaid({ metadata, reach = 0 }, points, marks, captions = []) {
  const ends = (axis) => extent([0, reach, ...points.map((point) => point[axis])]);
  const [[left, right], [top, bottom]] = [ends(0), ends(1)];
  const overlay = svg("svg", { preserveAspectRatio: "none", role: "img", "aria-label": "The answers" }, marks);
  const notes = captions.map(([words]) => el("span", { class: "caption", dir: "auto" }, words));
  const picture = el("div", { class: "picture" }, overlay, notes);
  function show(view, shape) {
    const [x, y, width, height] = view;
    overlay.setAttribute("viewBox", view.join(" "));
    captions.forEach(([, at], place) => {
      notes[place].style.setProperty("left", `${(100 * (at[0] - x)) / width}%`);
      notes[place].style.setProperty("top", `${(100 * (at[1] - y)) / height}%`);
    });
    frame(picture, view, shape);
  }
  const inFractions = right > 0 && right <= 1.5 && bottom <= 1.5;
  show([left, top, 1.05 * (right - left) || 100, 1.05 * (bottom - top) || 100]);
  picture.prepend(image(metadata, (size) => show([0, 0, ...(inFractions ? [1, 1] : size)], size)) ?? "");
  return figure(metadata, picture, { "data-whole": "true" });
}

export function labelledBoxes(state, answers) {
  const { estimate } = state;
  const all = [...estimate, ...answers.flatMap((answer) => answer.value)];
  const place = ([x, y, x2, y2]) => ({ x, y, width: x2 - x, height: y2 - y });
  return overlaid(state, all.flatMap(({ box }) => [box.slice(0, 2), box.slice(2)]), [
    answers.map((answer) =>
      answer.value.map(({ box, label }) => marked("rect", answer, place(box), label ? `${label}: ` : ""))),
    estimate.map(({ box }) => svg("rect", { class: "estimate", ...place(box) })),
  ], estimate.filter(({ label }) => label).map(({ box, label, confidence }) => [confidence == null ? label : `${label} ${percent(confidence)}`, box]));
}

const withValues = (drawing, convert) => (state, answers) =>
  drawing({ ...state, estimate: convert(state.estimate) },
    answers.map((answer) => ({ ...answer, value: convert(answer.value) })));

export const boxes = withValues(labelledBoxes, (value) => value.map((box) => ({ box })));
export const box = withValues(boxes, (value) => [value]);

// A dot is a line of no length, whose round end stays round however the picture is scaled.
const dot = ([x, y]) => ({ d: `M${x} ${y}h0` });

export function points(state, answers) {
  const { estimate } = state;
  const all = [...estimate, ...answers.flatMap((answer) => answer.value)];
  const shape = ({ point: [cx, cy], radius }, sort) =>
    (radius ? ["circle", { class: sort, cx, cy, r: radius }] : ["path", { class: `${sort} dot`, ...dot([cx, cy]) }]);
  const drawn = (answer, mark, [tag, attributes]) => marked(tag, answer, attributes, mark.label ? `${mark.label}: ` : "");
  const isVaried = new Set(estimate.map(({ label }) => label)).size > 1;
  return overlaid(state, all.map(({ point, radius = 0 }) => point.map((at) => at + radius)), [
    answers.map((answer) => answer.value.map((mark) => drawn(answer, mark, shape(mark, "answer")))),
    estimate.map((mark) => svg(...shape(mark, "estimate"))),
  ], estimate.filter(({ label }) => isVaried && label).map(({ point, label }) => [label, point]));
}

export function keypoints(state, answers) {
  const { estimate } = state;
  const all = [...estimate, ...answers.flatMap((answer) => answer.value)].filter(Boolean);
  return overlaid(state, all, [
    answers.map((answer) => answer.value.map((point, place) =>
      point && marked("path", answer, { class: "answer dot", ...dot(point) }, `Point ${place + 1}: `))),
    estimate.map((point) => point && svg("path", { class: "estimate dot", ...dot(point) })),
  ], estimate.map((point, place) => [String(place + 1), point]).filter(([, point]) => point));
}

export function mask({ estimate, metadata }, answers) {
  const canvas = el("canvas", { role: "img", "aria-label": "The answers" });
  const fitting = answers.filter(({ value }) => String(value.size) === String(estimate.size));
  canvas.highlight = (annotator) => {
    const own = fitting.filter((answer) => answer.annotator === annotator);
    paintMasks(canvas, estimate, own.length ? own : fitting);
  };
  canvas.highlight(null);
  const picture = el("div", { class: "picture" }, image(metadata), canvas);
  frame(picture, [0, 0, estimate.size[1], estimate.size[0]]);
  return figure(metadata, picture, { "data-whole": "true" });
}
