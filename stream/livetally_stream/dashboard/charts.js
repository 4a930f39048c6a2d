import { el, svg } from "./dom.js";
import { count, percent } from "./format.js";
import { text } from "./parts.js";

const HEIGHT = 130;
const MARGIN = { left: 46, top: 8, bottom: 20 };
const MOST_CLASSES = 20;

// Each bar is {value, note}. They fill `slots` places, from the right.
export function bars(label, data, { format, ends, slots = data.length, least = 1, width = 560 }) {
  const top = Math.max(least, ...data.map((bar) => bar.value));
  const step = (width - MARGIN.left) / slots;
  const floor = HEIGHT - MARGIN.bottom;
  const y = (value) => floor - (value / top) * (floor - MARGIN.top);
  return svg("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": label },
    [0, top].map((value) => [
      svg("line", { class: "rule", x1: MARGIN.left, x2: width, y1: y(value), y2: y(value) }),
      svg("text", { x: MARGIN.left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ]),
    data.map(({ value, note }, place) =>
      svg("rect", {
        class: "bar", rx: 1.5,
        x: width - (data.length - place) * step + step * 0.1, width: step * 0.8,
        y: Math.min(y(value), floor - 1), height: Math.max(floor - y(value), 1),
      }, svg("title", {}, note))),
    ends.map((end, place) =>
      svg("text", {
        x: MARGIN.left + (place / (ends.length - 1)) * (width - MARGIN.left), y: HEIGHT - 4,
        "text-anchor": place === 0 ? "start" : place === ends.length - 1 ? "end" : "middle",
      }, end)));
}

// Each row is shaded by its own shares.
export function heatMap(confusion) {
  const rows = new Map(Object.entries(confusion).map(([row, cells]) => [row, new Map(Object.entries(cells))]));
  const totals = new Map();
  for (const [row, cells] of rows) {
    for (const [column, number] of cells) {
      for (const label of [row, column]) totals.set(label, (totals.get(label) ?? 0) + number);
    }
  }
  const labels = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a)).slice(0, MOST_CLASSES).sort();
  function line(row) {
    const cells = rows.get(row) ?? new Map();
    const total = [...cells.values()].reduce((sum, number) => sum + number, 0);
    return el("tr", {}, el("th", { scope: "row" }, text(row)), labels.map((column) => {
      const number = cells.get(column) ?? 0;
      const share = total ? number / total : 0;
      return el("td", { style: { "--share": share }, title: `${percent(share)} of the row` }, count(number));
    }));
  }
  const more = totals.size > labels.length ? ` These are the ${MOST_CLASSES} commonest classes.` : "";
  return [
    el("table", { class: "heat" },
      el("tr", {}, el("th"), labels.map((label) => el("th", { scope: "col" }, text(label)))),
      labels.map(line)),
    el("p", { class: "muted" }, `Rows are the estimates; columns are what they answered.${more}`),
  ];
}
