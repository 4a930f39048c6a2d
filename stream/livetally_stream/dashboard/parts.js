// The pieces that pages are made of.

import { el } from "./dom.js";
import { decimal } from "./format.js";
import { refresh } from "./live.js";

export const card = (title, ...content) =>
  el("section", { class: "card" }, title && el("h2", {}, title), content);

export const tile = (label, value, note) =>
  el("div", { class: "card tile", role: "group", "aria-label": label },
    el("span", { class: "muted" }, label), el("strong", {}, value), el("small", {}, note));

export const heading = (title, note, ...actions) =>
  el("div", { class: "row" },
    el("div", { class: "grow" }, el("h1", {}, title), el("p", { class: "muted" }, note)), actions);

export const empty = (title, ...advice) => el("div", { class: "empty" }, el("strong", {}, title), advice);
export const badge = (word) => el("span", { class: `badge ${word}` }, word);

// A user's text, kept to one line.
export const text = (value) =>
  el("span", { class: value.length > 18 ? "text long" : "text", title: value.slice(0, 500) }, value);
export const link = (href, value) => el("a", { href }, text(value));

// With an interval it shows that, and otherwise a bar.
export function meter(value, low, high) {
  const span = (name, from, to) =>
    el("span", { class: name, style: { left: `${100 * from}%`, width: to == null ? "" : `${100 * (to - from)}%` } });
  const marks = low == null ? span("", 0, value) : [span("range", low, high), span("point", value)];
  const title = low == null ? null : `95% interval: ${decimal(low)} to ${decimal(high)}`;
  return el("span", { class: "meter", title }, decimal(value), el("span", { class: "track" }, marks));
}

// A column is {title, cell, number?, sort?}.
export function table(columns, rows) {
  const align = (column) => (column.number ? "number" : null);
  return el("table", {},
    el("thead", {}, el("tr", {}, columns.map((column) =>
      el("th", { scope: "col", class: align(column), "aria-sort": column.sort }, column.title)))),
    el("tbody", {}, rows.map((row) =>
      el("tr", {}, columns.map((column) => el("td", { class: align(column) }, column.cell(row)))))));
}

let toastTimer;

export function toast(message) {
  const node = document.getElementById("toast");
  node.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.replaceChildren(), 6000);
}

// What the action returns, or how it fails, is shown to the user.
export function button(label, action, attributes = {}) {
  async function onclick() {
    try {
      const message = await action();
      if (typeof message === "string") toast(message);
    } catch (error) {
      toast(error.message);
    }
    refresh();
  }
  return el("button", { type: "button", ...attributes, onclick }, label);
}

export const field = (label, control, hint) =>
  el("label", { class: "field" }, label, control, hint && el("small", {}, hint));

export const options = (values, chosen) =>
  values.map((value) => el("option", { value, selected: value === chosen }, value));

// `submit` gets the form's values by name. If it throws, the dialog stays open and says why.
export function ask(title, verb, content, submit, { cancel = true } = {}) {
  const problem = el("p", { class: "error", role: "alert" });
  const confirm = el("button", { class: "primary" }, verb);
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    problem.replaceChildren();
    try {
      const message = await submit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
      if (message) toast(message);
    } catch (error) {
      problem.textContent = error.message;
    }
    confirm.disabled = false;
    refresh();
  }
  const leave = el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const dialog = el("dialog", { "aria-label": title, onclose: () => dialog.remove() },
    el("form", { class: "stack", onsubmit },
      el("h2", {}, title), content, problem, el("div", { class: "row" }, cancel && leave, confirm)));
  document.body.append(dialog);
  dialog.showModal();
}
