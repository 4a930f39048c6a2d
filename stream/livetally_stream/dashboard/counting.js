// Whether a project's workers are keeping up.

import { get } from "./api.js";
import { el } from "./dom.js";
import { plural } from "./format.js";
import { region } from "./live.js";

const STALLED_MS = 5000;

let waiting = { mark: null, since: 0 };

// Adds `stalled`: messages have waited for some seconds, and none has been counted.
export async function statusOf(project) {
  const status = await get([project, "status"]);
  const mark = status.lag ? `${project} ${status.processed} ${status.rejected}` : null;
  if (mark !== waiting.mark) waiting = { mark, since: performance.now() };
  return { ...status, stalled: Boolean(mark) && performance.now() - waiting.since > STALLED_MS };
}

export const whileBehind = (status) => (status?.lag ? 1000 : Infinity);

// The word in the header. The page itself says why a status cannot be read.
export function indicator(project) {
  const load = () => project && statusOf(project).catch(() => null);
  const render = (status) => (status?.stalled || status?.failure
    ? el("span", { class: "stalled", title: status.failure ?? `${plural(status.lag, "message")} waiting` }, "Stalled")
    : el("span", { class: "live" }, "Live"));
  return [region(load, render, { node: el("span", {}, " "), poll: whileBehind }), el("span", { class: "lost" }, "Disconnected")];
}
