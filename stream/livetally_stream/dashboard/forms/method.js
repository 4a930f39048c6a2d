// The choice of a method, with a control for each of its options.

import { el, show } from "../dom.js";
import { field, input, options, row, select, valuesOf } from "./dialog.js";

const PREFIX = "option:";

function control(name, schema, value) {
  const choices = schema.enum ?? (schema.type === "boolean" && ["false", "true"]);
  const made = choices
    ? select(PREFIX + name, choices, String(value ?? schema.default))
    : input(PREFIX + name, { value, placeholder: schema.default ?? "automatic" });
  return field(name.replaceAll("_", " "), made);
}

// What is typed is sent as text, which the service converts to each option's type.
export function optionsIn(form) {
  const given = Object.entries(form).filter(([name, value]) => name.startsWith(PREFIX) && value.trim());
  return Object.fromEntries(given.map(([name, value]) => [name.slice(PREFIX.length), value.trim()]));
}

// `suit` takes a kind, as /v1/kinds describes it. Each method's options outlast a switch to another.
export function methodFields(now) {
  const typed = new Map([[now.method, now.options]]);
  const [method, controls] = [el("select", { name: "method", onchange: switchMethod }), row()];
  let kind, shown;
  function switchMethod() {
    if (shown && method.form) typed.set(shown, optionsIn(valuesOf(method.form)));
    shown = method.value;
    const schemas = kind?.options[shown] ?? Object.fromEntries(Object.keys(now.options ?? {}).map((name) => [name, {}]));
    show(controls, Object.entries(schemas).map(([name, schema]) => control(name, schema, typed.get(shown)?.[name])));
  }
  function suit(described) {
    kind = described;
    show(method, options([...new Set([...(kind?.methods ?? []), now.method ?? []].flat())], now.method));
    switchMethod();
  }
  return { method: field("Method", method), controls, suit };
}
