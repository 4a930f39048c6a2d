// Keeps the parts of a page current. Each reads only what it shows, so the stream's size is no matter.

import { Outage } from "./api.js";
import { el } from "./dom.js";
import { patch } from "./patch.js";

const RETRY_MS = 2000;
const HELD_MS = 400;
const REST_FACTOR = 3; // a region spends at most a quarter of the time loading

const regions = [];
let visit = new AbortController();
let excuse = null;

class Region {
  outage = null;
  #shown;
  #hasContent = false; // which stays in view during an outage
  #turn = 0;
  #restUntil = 0;
  #isLoading = false;
  #isStale = false;
  #timer;
  #due = Infinity;
  #heldTimer;

  constructor(node, load, render, { pause = 0, poll = () => Infinity, vital = false }) {
    Object.assign(this, { node, load, render, pause, poll, vital });
  }

  // Loads again once it has rested.
  invalidate() {
    if (this.#isLoading) this.#isStale = true;
    else this.#loadAt(this.#restUntil);
  }

  // Forgets its outage, and loads again at once.
  retry() {
    this.outage = null;
    this.update();
  }

  async update() {
    const [turn, began] = [++this.#turn, performance.now()];
    clearTimeout(this.#timer);
    [this.#due, this.#isLoading, this.#isStale] = [Infinity, true, false];
    const { data, error } = await Promise.resolve().then(this.load).then((data) => ({ data }), (error) => ({ error }));
    if (turn !== this.#turn) return;
    const now = performance.now();
    [this.#isLoading, this.outage] = [false, error instanceof Outage ? error : null];
    this.#restUntil = now + Math.max(this.pause, REST_FACTOR * (now - began));
    if (this.outage) this.#loadAt(now + RETRY_MS);
    else if (this.#isStale) this.#loadAt(this.#restUntil);
    else if (!error) this.#loadAt(now + this.poll(data));
    if (!error) this.#show(data, () => this.render(data));
    else if (!this.outage || !this.#hasContent) this.#show([error.message, excuse], () => problem(error));
    this.#hasContent = !error || (Boolean(this.outage) && this.#hasContent);
    hideRepeatedProblems();
    showOutage();
  }

  stop() {
    this.#turn++;
    clearTimeout(this.#timer);
    clearTimeout(this.#heldTimer);
  }

  #loadAt(time) {
    if (time >= this.#due) return;
    clearTimeout(this.#timer);
    this.#due = time;
    this.#timer = setTimeout(() => (document.hidden ? (this.#due = Infinity) : this.update()), time - performance.now());
  }

  #show(data, draw) {
    const latest = JSON.stringify(data);
    if (latest !== this.#shown) this.#draw(draw);
    this.#shown = latest;
  }

  #draw(draw) {
    clearTimeout(this.#heldTimer);
    if (patch(this.node, draw())) this.#heldTimer = setTimeout(() => this.#draw(draw), HELD_MS);
    dispatchEvent(new Event("redrawn"));
  }
}

const problem = (error) => (excuse && error instanceof Outage
  ? el("div", { class: "empty problem" }, el("strong", {}, "This will be back shortly"), excuse)
  : el("div", { class: "empty problem" }, el("strong", {}, "This cannot be shown"), error.message));

// The parts of a page often fail for one cause, which is then given once.
function hideRepeatedProblems() {
  const seen = new Set();
  for (const node of document.querySelectorAll("main .problem")) {
    node.hidden = seen.has(node.textContent);
    seen.add(node.textContent);
  }
}

// A node that shows `render(await load())`. It loads again after a change, but no sooner than
// `pause` ms after the last time; and with no change, after `poll(data)` ms. An outage of a `vital`
// one is never excused.
export function region(load, render, { node = el("div", { class: "stack" }), ...timing } = {}) {
  if (!node.hasChildNodes()) node.append(el("p", { class: "empty" }, "Loading…"));
  regions.push(new Region(node, load, render, timing));
  return node;
}

// It is aborted when the page is left.
export const pageSignal = () => visit.signal;

export function leavePage() {
  for (const each of regions.splice(0)) each.stop();
  visit.abort();
  [visit, excuse] = [new AbortController(), null];
  showOutage();
}

export const refresh = () => Promise.all(regions.map((each) => each.update()));
export const invalidate = () => regions.forEach((each) => each.invalidate());

// Says why reads are expected to fail for now, or with null that they no longer are.
export function excuseOutages(words) {
  if (words === excuse) return;
  excuse = words;
  for (const each of regions.filter((it) => it.outage)) each.retry();
}

function showOutage() {
  const outage = regions.find((each) => each.outage && (each.vital || !excuse))?.outage;
  const banner = document.getElementById("outage");
  document.body.classList.toggle("offline", Boolean(outage));
  banner.hidden = !outage && !excuse;
  patch(banner, outage ? `${outage.message} What you see may be out of date. Trying again…` : excuse);
}
