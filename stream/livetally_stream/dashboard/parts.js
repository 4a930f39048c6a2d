// The pieces that pages are made of.

import { el } from "./dom.js";
import { confidence, decimal } from "./format.js";
import { refresh } from "./live.js";

const MOST_CHARACTERS = 300;
const TOAST_MS = 6000;

export const card = (title, ...content) =>
  el("section", { class: "card", "data-key": title }, title && el("h2", {}, title), content);

export const tile = (label, value, note) =>
  el("div", { class: "card tile", role: "group", "aria-label": label, "data-key": label },
    el("span", { class: "muted" }, label), el("strong", {}, value), el("small", {}, note));

export const heading = (title, note, ...actions) =>
  el("div", { class: "row" },
    el("div", { class: "grow" }, el("h1", {}, title), el("p", { class: "muted" }, note)), actions);

export const empty = (title, ...advice) => el("div", { class: "empty" }, el("strong", {}, title), advice);
export const badge = (word) => el("span", { class: `badge ${word}` }, word);
export const muted = (...content) => el("p", { class: "muted" }, content);

// A user's text. It wraps, since ids that were cut short could look alike.
export function text(value) {
  const half = MOST_CHARACTERS / 2;
  const shown = value.length > MOST_CHARACTERS ? `${value.slice(0, half)}…${value.slice(-half)}` : value;
  return el("span", { class: value.length > 18 ? "text long" : "text" }, shown);
}

export const link = (href, value) => el("a", { href }, text(value));

// With an interval it shows that, and otherwise a bar.
export function meter(value, low, high) {
  const span = (name, from, to) =>
    el("span", { class: name, style: { left: `${100 * from}%`, width: to == null ? "" : `${100 * (to - from)}%` } });
  const marks = low == null ? span("", 0, value) : [span("range", low, high), span("point", value)];
  const title = low == null ? null : `95% interval: ${decimal(low)} to ${decimal(high)}`;
  return el("span", { class: "meter", title }, confidence(value), el("span", { class: "track wide" }, marks));
}

// A column is {title, cell, number?, sort?, wide?, unseen?}. A phone leaves out the `wide` ones,
// and only screen readers get an `unseen` title. Rows with a `key` stay put while they are in use,
// until the `list` is another.
export function table(columns, rows, { key, list, attributes } = {}) {
  const shown = columns.filter(Boolean);
  const classOf = (column) => [column.number && "number", column.wide && "wide"].filter(Boolean).join(" ") || null;
  const title = (column) => (column.unseen ? el("span", { class: "unseen" }, column.title) : column.title);
  return el("table", {},
    el("thead", {}, el("tr", {}, shown.map((column) =>
      el("th", { scope: "col", class: classOf(column), "aria-sort": column.sort }, title(column))))),
    el("tbody", { "data-key": list }, rows.map((row) =>
      el("tr", { "data-key": key?.(row), ...attributes?.(row) },
        shown.map((column) => el("td", { class: classOf(column) }, column.cell(row)))))));
}

export const actions = (cell) => ({ title: "Actions", unseen: true, number: true, cell });

// For what may be wider or longer than its place. It can be scrolled from the keyboard.
export const scroller = (label, ...content) =>
  el("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": label }, content);

let toastTimer;

export function toast(message) {
  const node = document.getElementById("toast");
  node.hidePopover(); // and shown again, so that it is above any dialog
  node.showPopover();
  node.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.hidePopover(), TOAST_MS);
}

// What the action returns, or how it fails, is shown to the user. The second click of a double
// click may land on another button than the first, so it counts only on one that `repeats`.
export function button(label, action, { repeats = false, ...attributes } = {}) {
  async function onclick({ detail, currentTarget }) {
    if ((detail > 1 && !repeats) || currentTarget.ariaDisabled === "true") return;
    try {
      const message = await action();
      if (typeof message === "string") toast(message);
    } catch (error) {
      toast(error.message);
    }
    if (!document.querySelector("dialog")) refresh();
  }
  return el("button", { type: "button", "data-key": typeof label === "string" && label, ...attributes, onclick }, label);
}

export function save(file) {
  const href = URL.createObjectURL(file);
  el("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
