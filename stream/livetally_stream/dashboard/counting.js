// Whether the service can be reached, and whether a project's workers are keeping up.

import { Outage, get, read } from "./api.js";
import { el } from "./dom.js";
import { plural } from "./format.js";
import { excuseOutages, region } from "./live.js";

const STALLED_MS = 5000;
const ERASING = "Data is being erased, and the project is then counted again. Meanwhile its items and annotators cannot be read. " +
  "New answers are still taken, and this page will catch up by itself.";

let waiting = { mark: null, since: 0 };

// Adds `stalled`: messages have waited for some seconds, and none has been counted.
export async function statusOf(project) {
  const status = await get([project, "status"]);
  const mark = status.lag && !status.erasing ? `${project} ${status.processed} ${status.rejected}` : null;
  if (mark !== waiting.mark) waiting = { mark, since: performance.now() };
  return { ...status, stalled: Boolean(mark) && performance.now() - waiting.since > STALLED_MS };
}

export const whileBehind = (status) => (status?.lag || status?.erasing ? 1000 : Infinity);

function word(status) {
  if (status?.stalled || status?.failure) {
    return el("span", { class: "stalled", title: status.failure ?? `${plural(status.lag, "message")} waiting` }, "Stalled");
  }
  return status?.erasing ? el("span", { class: "erasing" }, "Erasing") : el("span", { class: "live" }, "Live");
}

// The word in the header. It makes a request of its own, so it notices an outage even on a page
// that reads nothing. The page itself explains any other failure.
export function indicator(project) {
  const request = () => (project ? statusOf(project) : read("v1/tokens/own").then(() => null));
  const load = () => request().catch((error) => (error instanceof Outage ? Promise.reject(error) : null));
  function render(status) {
    excuseOutages(status?.erasing && !status.failure ? ERASING : null);
    return word(status);
  }
  return [region(load, render, { node: el("span", {}, " "), poll: whileBehind, vital: true }), el("span", { class: "lost" }, "Disconnected")];
}
