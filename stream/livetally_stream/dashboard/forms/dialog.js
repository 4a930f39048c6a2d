// Dialogs, and the controls in them.

import { el } from "../dom.js";
import { refresh } from "../live.js";
import { toast } from "../parts.js";

export const field = (label, control, hint) =>
  el("label", { class: "field" }, label, control, hint && el("small", {}, hint));

export const row = (...fields) => el("div", { class: "row fields" }, fields);
export const more = (title, ...fields) => el("details", {}, el("summary", {}, title), el("div", { class: "stack" }, fields));

// Each choice is a value, or a value and its label.
export const options = (choices, chosen) => choices.map((choice) => {
  const [value, label = value] = [choice].flat();
  return el("option", { value, selected: value === chosen }, label);
});

export const select = (name, choices, chosen) => el("select", { name }, options(choices, chosen));
export const input = (name, attributes) => el("input", { name, autocomplete: "off", ...attributes });
export const numberInput = (name, value, limits) => input(name, { type: "number", step: "any", value, ...limits });
export const tick = (name, label, attributes) => el("label", { class: "tick" }, input(name, { type: "checkbox", ...attributes }), label);
export const lines = (name, values, rows = 3) => el("textarea", { name, rows }, values.join("\n"));
export const linesIn = (typed = "") => typed.split("\n").map((line) => line.trim()).filter(Boolean);
export const valuesOf = (form) => Object.fromEntries(new FormData(form));

// `submit` gets the form's values by name. If it throws, the dialog stays open and says why, beside
// its buttons. Returns a signal, which is aborted when the dialog closes.
export function ask(title, verb, content, submit, { cancel = true, wide = false } = {}) {
  const problem = el("p", { class: "error", role: "alert" });
  const confirm = el("button", { class: "primary", onclick: ({ detail }) => detail < 2 }, verb);
  const closing = new AbortController();
  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    problem.replaceChildren();
    try {
      const message = await submit(valuesOf(event.target));
      dialog.close();
      if (typeof message === "string") toast(message);
    } catch (error) {
      if (dialog.open) problem.textContent = error.message;
      else toast(error.message);
    }
    confirm.ariaDisabled = null;
    refresh();
  }
  function onclose() {
    closing.abort();
    dialog.remove();
  }
  const leave = el("button", { type: "button", onclick: ({ detail }) => void (detail < 2 && dialog.close()) }, "Cancel");
  const dialog = el("dialog", { "aria-label": title, class: wide && "large", onclose },
    el("form", { onsubmit },
      el("h2", {}, title),
      el("div", { class: "stack content" }, content),
      el("div", {}, problem, el("div", { class: "row end" }, cancel && leave, confirm))));
  document.body.append(dialog);
  dialog.showModal();
  return closing.signal;
}

export const tell = (title, content, how) => ask(title, "Done", content, () => null, { cancel: false, ...how });

export const tellSecret = (title, label, secret) =>
  tell(title, field(label, input("secret", { value: secret, readonly: true, onfocus: ({ target }) => target.select() }), "Copy it now. It is not shown again."));
