// Charts stretch to their place. Their labels are HTML, so that those keep their size.

import { el, svg } from "./dom.js";
import { clock, count, percent, shortened } from "./format.js";
import { muted, scroller } from "./parts.js";

const [WIDTH, HEIGHT] = [1000, 100];
const MOST_CLASSES = 20;

const frame = (label, [low, high], ends, marks, attributes) =>
  el("div", { class: "chart" },
    el("div", { class: "levels" }, el("span", {}, high), el("span", {}, low)),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label, ...attributes }, marks),
    el("div", { class: "ends" }, ends.map((end) => el("span", {}, end))));

// Each bar is {value, note}. They fill `slots` places, from the right.
export function bars(label, data, { format, ends, slots = data.length, least = 1 }) {
  const top = Math.max(least, ...data.map((bar) => bar.value));
  const step = WIDTH / slots;
  return frame(label, [0, top].map(format), ends, data.map(({ value, note }, place) => {
    const height = Math.max((value / top) * HEIGHT, 1);
    return svg("rect", { class: "bar", x: WIDTH - (data.length - place - 0.1) * step, width: 0.8 * step, y: HEIGHT - height, height },
      svg("title", {}, note));
  }));
}

// Each point is [time, value], and each mark {time, type, note}. Pointing at it reads off a value.
// `when` turns a time into words.
export function line(label, points, { format, start, end, marks = [], levels, when = clock }) {
  const values = points.map(([, value]) => value);
  const [low, high] = levels ?? [0, Math.max(1, ...values)];
  const x = (time) => (end > start ? (Math.max(time - start, 0) / (end - start)) * WIDTH : WIDTH);
  const y = (value) => HEIGHT - ((value - low) / (high - low)) * HEIGHT;
  const latest = points.length ? format(values.at(-1)) : "–";
  const readOut = (event, words) => (event.currentTarget.closest("figure").querySelector("strong").textContent = words);
  function onpointermove(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const found = points.findLast(([time]) => x(time) <= ((event.clientX - left) / width) * WIDTH);
    if (found) readOut(event, `${format(found[1])} at ${when(Math.max(found[0], start))}`);
  }
  const about = points.length ? `${label}, from ${format(values[0])} to ${latest}` : label;
  const path = points.map(([time, value]) => `${x(time).toFixed(1)} ${y(value).toFixed(1)}`);
  return el("figure", {},
    el("figcaption", { class: "row" }, el("span", { class: "grow" }, label), el("strong", {}, latest)),
    frame(about, [low, high].map((level) => format(level)), [when(start), when(end)], [
      marks.map(({ time, type, note }) =>
        svg("line", { class: `mark ${type}`, x1: x(time), x2: x(time), y1: 0, y2: HEIGHT }, svg("title", {}, note))),
      points.length > 0 && svg("path", { class: "trace", d: `M${path.join("L")}h0` }),
    ], { onpointermove, onpointerleave: (event) => void readOut(event, latest) }));
}

// The levels for shares, in steps of 5 points, so that a small fall shows and noise does not.
export function levelsOf(shares) {
  const low = Math.min(Math.floor(20 * Math.min(...shares, 1)) / 20, 0.95);
  return [low, Math.max(Math.ceil(20 * Math.max(...shares, 0)) / 20, low + 0.05)];
}

// Each header is {title, label}. `cellAt(row, column)` gives {share, label, title}, or nothing for a blank.
export function shadedTable(name, rows, columns, cellAt) {
  const header = (scope) => ({ title, label }) => el("th", { scope, title }, label);
  const cell = (found) => (found ? el("td", { style: { "--share": found.share }, title: found.title }, found.label) : el("td"));
  return scroller(name, el("table", { class: "heat" },
    el("tr", {}, el("td"), columns.map(header("col"))),
    rows.map((each, row) => el("tr", {}, header("row")(each), columns.map((_, column) => cell(cellAt(row, column)))))));
}

// Each row is shaded by its own shares. Labels go in the order of `classes`, and any others after them.
export function heatMap(confusion, classes = []) {
  const rows = new Map(Object.entries(confusion).map(([row, cells]) => [row, new Map(Object.entries(cells))]));
  const totals = new Map();
  for (const [row, cells] of rows) {
    for (const [column, number] of cells) {
      for (const label of [row, column]) totals.set(label, (totals.get(label) ?? 0) + number);
    }
  }
  const places = new Map(classes.map((label, place) => [String(label), place]));
  const placeOf = (label) => places.get(label) ?? places.size;
  const labels = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a)).slice(0, MOST_CLASSES)
    .sort((a, b) => placeOf(a) - placeOf(b) || a.localeCompare(b, "en", { numeric: true }));
  const headers = shortened(labels, 24).map((label, place) => ({ label, title: labels[place] }));
  function cellAt(row, column) {
    const cells = rows.get(labels[row]) ?? new Map();
    const [number, total] = [cells.get(labels[column]) ?? 0, [...cells.values()].reduce((sum, each) => sum + each, 0)];
    const share = total ? number / total : 0;
    return { share, label: count(number), title: `${percent(share)} of the row` };
  }
  const more = totals.size > labels.length ? ` These are the ${MOST_CLASSES} commonest classes.` : "";
  return [shadedTable("Confusion", headers, headers, cellAt), muted(`Rows are the estimates; columns are what they answered.${more}`)];
}
