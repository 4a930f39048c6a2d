// Keeps the parts of a page current. It polls, so its cost follows what is shown, not the stream.

import { Outage } from "./api.js";
import { el, present } from "./dom.js";

const POLL_MS = 1000;

let regions = [];
let timer;

// A node that shows `render(await load())`, and is redrawn only when the data changes.
export function region(load, render, attributes = { class: "stack" }) {
  const node = el("div", attributes, el("p", { class: "empty" }, "Loading…"));
  let shown = null;
  let turn = 0;
  regions.push(async () => {
    const mine = ++turn;
    let data, draw;
    try {
      data = await load();
      draw = () => data && render(data);
    } catch (error) {
      if (error instanceof Outage) throw error;
      data = error.message;
      draw = () => el("div", { class: "card empty" }, el("strong", {}, "Nothing to show"), data);
    }
    const latest = JSON.stringify(data);
    // A press that began on the old nodes would be lost with them.
    if (mine !== turn || latest === shown || node.querySelector(":is(a, button):active")) return;
    shown = latest;
    redraw(node, draw());
  });
  return node;
}

// One load for several regions. `part` picks some of its fields; if it fails, that gives nothing.
export function shared(load) {
  let pending;
  const once = () => (pending ??= load().finally(() => (pending = null)));
  once.part = (...names) => () =>
    once().then((data) => Object.fromEntries(names.map((name) => [name, data[name]])), (error) => {
      if (error instanceof Outage) throw error;
    });
  return once;
}

function redraw(node, content) {
  const keyOf = (control) => control.dataset.key ?? control.getAttribute("href") ?? control.textContent;
  const controls = () => [...node.querySelectorAll("a, button:enabled")];
  const focused = document.activeElement;
  const place = controls().indexOf(focused);
  node.replaceChildren(...present(content));
  if (place < 0) return;
  const now = controls();
  const heir = now.find((control) => keyOf(control) === keyOf(focused)) ?? now[place] ?? now.at(-1);
  heir?.focus({ preventScroll: true });
}

export function forgetRegions() {
  regions = [];
}

export async function refresh() {
  clearTimeout(timer);
  const results = await Promise.allSettled(regions.map((update) => update()));
  const failures = results.map((result) => result.reason).filter(Boolean);
  showConnection(failures.find((error) => error instanceof Outage));
  failures.filter((error) => !(error instanceof Outage)).forEach((error) => reportError(error));
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, POLL_MS);
}

function setText(id, text) {
  const node = document.getElementById(id);
  if (node.textContent !== text) node.textContent = text; // or a screen reader would repeat it
}

function showConnection(outage) {
  document.body.classList.toggle("offline", Boolean(outage));
  document.getElementById("outage").hidden = !outage;
  setText("connection", outage ? "Disconnected" : "Live");
  setText("outage", outage ? `${outage.message} What you see may be out of date. Trying again…` : "");
}

document.addEventListener("visibilitychange", refresh);
