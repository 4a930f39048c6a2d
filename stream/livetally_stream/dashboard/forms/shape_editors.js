// Inputs for the kinds that mark a picture or a text. Each can be drawn, or typed into a table.

import { el } from "../dom.js";
import { chooseUnit, spanOfSelection, textOf, unitOf } from "../drawings/positions.js";
import { rounded } from "../format.js";
import { button, muted } from "../parts.js";
import { field, input, lines, linesIn, numberInput, row, select } from "./dialog.js";

const CORNERS = ["Left", "Top", "Right", "Bottom"];
const LABEL = "Label";

// A table of inputs. All are numbers but a LABEL, for which `labels` are suggested.
class Rows {
  #body = el("tbody");

  constructor(noun, columns, rows, { labels = [], isFixed = false } = {}) {
    Object.assign(this, { noun, columns, labels, isFixed });
    rows.forEach((values) => this.add(values));
    const head = columns.map((title) => el("th", { scope: "col", class: title === LABEL && "label" }, title));
    if (!isFixed) head.push(el("th", { scope: "col", class: "remove" }, el("span", { class: "unseen" }, "Actions")));
    this.node = [
      el("table", { class: "inputs" }, el("thead", {}, el("tr", {}, head)), this.#body),
      el("datalist", { id: "labels" }, [...new Set(labels)].map((value) => el("option", { value }))),
      !isFixed && el("div", {}, button(`Add a ${noun}`, () => this.#change(() => this.add([])), { repeats: true })),
    ];
  }

  add(values) {
    const cells = this.columns.map((title, at) => {
      const named = { "aria-label": `${title} of ${this.noun} ${this.#body.children.length + 1}` };
      return title === LABEL
        ? el("td", { class: "label" }, input(null, { value: values[at] ?? this.labels[0], list: "labels", placeholder: LABEL, ...named }))
        : el("td", {}, numberInput(null, values[at] == null ? null : rounded(values[at], 5), named));
    });
    const remove = !this.isFixed && button("Remove", () => this.#change(() => line.remove()), { class: "quiet" });
    const line = el("tr", {}, cells, remove && el("td", { class: "remove" }, remove));
    this.#body.append(line);
  }

  set(place, values) {
    this.#body.children[place].querySelectorAll("input").forEach((cell, at) => (cell.value = values[at]));
  }

  // A blank is null.
  read() {
    const valueOf = (cell) => (cell.value.trim() ? (cell.type === "number" ? Number(cell.value) : cell.value.trim()) : null);
    return [...this.#body.children].map((line) => [...line.querySelectorAll("input")].map(valueOf));
  }

  // The rows whose first so many cells are filled in.
  placed(needed) {
    return this.read().filter((cells) => !cells.slice(0, needed).includes(null));
  }

  // Null unless the first so many cells of every row are filled in.
  complete(needed) {
    return this.placed(needed).length < this.read().length ? null : this.read();
  }

  #change(change) {
    change();
    this.#body.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

const ADVICE = "Fill in every row, or remove it.";

const between = ([x, y], [x2, y2]) => x !== x2 && y !== y2 && [Math.min(x, x2), Math.min(y, y2), Math.max(x, x2), Math.max(y, y2)];
const labelsOf = ({ classes }, { answers }) => classes ?? answers.flatMap((answer) => answer.value.map(({ label }) => label)).filter(Boolean);
const filled = (mark) => Object.fromEntries(Object.entries(mark).filter(([, it]) => it != null));

export function box(settings, state, value) {
  const rows = new Rows("box", CORNERS, [value ?? []], { isFixed: true });
  return {
    node: [rows.node, muted("Or drag on the picture.")], advice: "Give all four sides.", blank: [0, 0, 0, 0], drag: "box",
    read: () => rows.complete()?.[0],
    draw: (from, to) => between(from, to) && rows.set(0, between(from, to)),
  };
}

// A box that has no label yet is drawn all the same.
const severalBoxes = (rows, boxOf) => ({
  node: [rows.node, muted("Or drag on the picture to add one.")], advice: ADVICE, drag: "box",
  read: () => rows.complete()?.map(boxOf),
  get blank() {
    return rows.placed(4).map(boxOf);
  },
  draw: (from, to) => between(from, to) && rows.add(between(from, to)),
});

export function boxes(settings, state, value) {
  const rows = new Rows("box", CORNERS, value ?? []);
  return severalBoxes(rows, (cells) => cells);
}

export function labelledBoxes(settings, state, value) {
  const rows = new Rows("box", [...CORNERS, LABEL], (value ?? []).map((it) => [...it.box, it.label]), { labels: labelsOf(settings, state) });
  return severalBoxes(rows, (cells) => ({ box: cells.slice(0, 4), label: cells[4] }));
}

// A click adds a point, and a drag adds a circle round where it began.
export function points(settings, state, value) {
  const given = (value ?? []).map((it) => [...it.point, it.radius, it.label ?? ""]);
  const rows = new Rows("point", ["X", "Y", "Radius", LABEL], given, { labels: labelsOf(settings, state) });
  return {
    node: [rows.node, muted("Or click on the picture to add a point, or drag to add a circle.")], advice: "Give every point an X and a Y, or remove it.", blank: [], drag: "circle",
    read: () => rows.complete(2)?.map(([x, y, radius, label]) => filled({ point: [x, y], radius, label })),
    draw: (from, to) => rows.add([...from, Math.hypot(to[0] - from[0], to[1] - from[1]) || null]),
  };
}

export function segments(settings, state, value) {
  const given = (value ?? []).map((it) => [it.start, it.end, it.label ?? ""]);
  const rows = new Rows("segment", ["Start", "End", LABEL], given, { labels: labelsOf(settings, state) });
  function read() {
    const found = rows.complete(2)?.map(([start, end, label]) => filled({ start, end, label }));
    return found?.every(({ start, end }) => start < end) ? found : null;
  }
  return {
    node: [rows.node, muted("Or drag along the timeline to add one.")], advice: "Give every segment a start, and a later end.", blank: [], read, drag: "stretch",
    draw: ([from], [to]) => from !== to && rows.add([Math.min(from, to), Math.max(from, to)]),
  };
}

export function keypoints(settings, state, value) {
  const rows = new Rows("point", ["X", "Y"], (value ?? [null]).map((point) => point ?? []));
  const note = muted();
  let next = 0;
  const advise = () => (note.textContent = `Leave a point blank if it cannot be seen. A click on the picture places point ${next + 1}.`);
  function onfocusin({ target }) {
    next = target.closest("tbody tr")?.sectionRowIndex ?? next;
    advise();
  }
  function draw(_, point) {
    const total = rows.read().length;
    if (total) rows.set(next % total, point);
    next = (next + 1) % Math.max(total, 1);
    advise();
  }
  advise();
  const node = el("div", { class: "stack" }, rows.node, note);
  node.addEventListener("focusin", onfocusin);
  function read() {
    const given = rows.read();
    const isHalfGiven = ([x, y]) => (x === null) !== (y === null);
    return given.length && !given.some(isHalfGiven) ? given.map((point) => (point[0] === null ? null : point)) : null;
  }
  return { node, read, draw, blank: [], advice: "Give each point both an X and a Y, or neither if it cannot be seen." };
}

export function mask(settings, state, value) {
  const [height, width] = (value?.size ?? [null, null]).map((side) => numberInput(null, side, { min: 1, step: 1 }));
  const outlines = lines(null, [], 4);
  const size = () => [height, width].map((side) => Number(side.value));
  function read() {
    const polygons = linesIn(outlines.value).map((line) => line.split(/[\s,]+/).map(Number));
    if (!polygons.length) return value;
    const isWhole = polygons.every((corners) => corners.length >= 6 && corners.length % 2 === 0 && corners.every(Number.isFinite));
    return isWhole && size().every(Boolean) ? { size: size(), polygons } : null;
  }
  return {
    read, advice: "An outline needs three corners or more, and the picture's size.",
    node: [
      row(field("Width", width), field("Height", height)),
      field("Outlines", outlines, `${value?.counts ? "To replace the mask that is shown, click its" : "Click the mask's"} corners on the picture. Each line is an outline, as x y x y…`),
    ],
    draw: (_, point) => (outlines.value += `${point.join(" ")} `),
    get blank() {
      return size().every(Boolean) ? { size: size(), polygons: linesIn(outlines.value).map((line) => line.split(/[\s,]+/).map(Number)) } : undefined;
    },
  };
}

export function spans(settings, state, value) {
  const rows = new Rows("span", ["Start", "End", LABEL], (value ?? []).map((it) => [it.start, it.end, it.label]), { labels: labelsOf(settings, state) });
  const { project } = settings;
  const source = textOf(state.metadata) && el("textarea", { rows: 5, readonly: true, dir: "auto" }, textOf(state.metadata));
  const unit = select(null, ["characters", "tokens"], unitOf(project));
  unit.oninput = () => chooseUnit(project, unit.value);
  function addSelection() {
    const ends = spanOfSelection(state.metadata, unit.value, source);
    if (!ends) return "Select some of the text first.";
    rows.add(ends);
    return void source.dispatchEvent(new Event("input", { bubbles: true }));
  }
  const spanOf = ([start, end, label]) => ({ start, end, label });
  const selecting = source && [field("Text", source), el("div", {}, button("Add the selection", addSelection))];
  return {
    node: [selecting, rows.node, source && field("Positions count", unit, "The same as in the project's answers. Tokens are the metadata's “tokens”, or else the text between spaces.")],
    advice: ADVICE,
    read: () => rows.complete()?.map(spanOf),
    get blank() {
      return rows.placed(2).map(spanOf);
    },
  };
}
