// What needs a person now.

import { address } from "../address.js";
import { get } from "../api.js";
import { statusOf, whileBehind } from "../counting.js";
import { el } from "../dom.js";
import { percent, plural } from "../format.js";
import { region } from "../live.js";
import { button, card, muted } from "../parts.js";
import { may } from "../session.js";
import { hourOf } from "./history.js";

const LEAST_FALL = 0.02;
const WEBHOOKS_MS = 10_000; // deliveries bring no event

// Agreement in a young project is noisy, so only the time since it was half its size counts.
function fallOf(samples) {
  const known = samples.filter((it) => it.agreement != null && 2 * it.answers >= samples.at(-1).answers);
  const [from, to] = [Math.max(...known.map((it) => it.agreement)), known.at(-1)?.agreement];
  return from - to >= LEAST_FALL ? { from, to } : null;
}

// This browser remembers how many rejections were dismissed, and only later ones need anyone. A new
// epoch may be another project of the same name, so the count starts again.
const dismissalKey = (project) => `dismissed rejections ${project}`;
const dismiss = (project, { epoch, rejected }) => void localStorage.setItem(dismissalKey(project), JSON.stringify({ epoch, rejected }));

function dismissedOf(project, status) {
  const { epoch, rejected } = JSON.parse(localStorage.getItem(dismissalKey(project))) ?? {};
  return epoch === status.epoch && rejected <= status.rejected ? rejected : 0;
}

export function attention(project) {
  async function load() {
    const [status, { samples }, { webhooks }] = await Promise.all([
      statusOf(project), hourOf(project), may("admin", project) ? get([project, "webhooks"]) : { webhooks: [] },
    ]);
    const failing = webhooks.filter((it) => it.failures.length).length;
    return { status, fall: fallOf(samples), hasWebhooks: webhooks.length > 0, failing, dismissed: dismissedOf(project, status) };
  }
  function render({ status, fall, failing, dismissed }) {
    const to = (page, query, words) => el("a", { href: address(project, page, query) }, words);
    const queue = may("write", project) ? ["review", {}] : ["items", { state: "disputed" }];
    const needs = [
      status.failure && el("span", { class: "error" }, status.failure),
      status.stalled && el("span", { class: "error" }, `No worker is counting, and ${plural(status.lag, "message")} must wait.`),
      fall && to("agreement", {}, `Agreement has fallen from ${percent(fall.from, 1)} to ${percent(fall.to, 1)} within the hour`),
      status.disputed && to(...queue, `${plural(status.disputed, "disputed item")} to review`),
      status.content?.contested && may("write", project) && to("review", {}, `${plural(status.content.contested, "likely wrong label")} to review`),
      status.flagged && to("annotators", { only: "flagged" }, `${plural(status.flagged, "annotator")} flagged`),
      failing && to("webhooks", {}, `${plural(failing, "webhook")} failing`),
      status.rejected > dismissed && [
        `${plural(status.rejected - dismissed, dismissed ? "more record" : "record")} rejected; the latest are below `,
        button("Dismiss", () => dismiss(project, status), { class: "quiet" }),
      ],
    ].filter(Boolean);
    const entry = (need) => el("li", { "data-key": need.href }, need);
    return card("Needs you", needs.length ? el("ul", {}, needs.map(entry)) : muted("Nothing, for now."));
  }
  return region(load, render, { poll: ({ status, hasWebhooks }) => Math.min(whileBehind(status), hasWebhooks ? WEBHOOKS_MS : Infinity) });
}
