// The review page: its two queues, and their keys.

import { address, go } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { count } from "../format.js";
import { pageSignal, region } from "../live.js";
import { card, empty, heading, toast } from "../parts.js";
import { AuditReview } from "../review/audit.js";
import { CHOICES_WITH_KEYS, control } from "../review/screen.js";
import { Session } from "../review/session.js";
import { UnsureReview } from "../review/unsure.js";
import { pinnedPairs } from "./pinned_pairs.js";

const ABOUT_AUDIT = "Give each item's true value. Its estimate and its answers are hidden, so that they cannot sway you.";

// Gives what a key does, or nothing if the key belongs to whatever has the focus.
function actionOf(session, { key, target }) {
  if (target.closest("dialog, select, input, textarea")) return null;
  if (key === "Enter") {
    const { choice } = target.dataset;
    if (choice) return () => session.accept(Number(choice));
    return !target.closest("a, button, summary") && (() => session.accept());
  }
  const at = Number(key) - 1;
  if (at >= 0 && at < CHOICES_WITH_KEYS) {
    return () => {
      session.node.querySelector(`[data-choice="${at}"]`)?.focus(); // so that Enter goes to the choice
      return session.choose(at);
    };
  }
  const method = { e: "edit", u: "undo", arrowright: "skip", arrowleft: "back" }[key.toLowerCase()];
  return method && (() => session[method]());
}

function followKeys(session) {
  async function onkeydown(event) {
    const action = session.view && !event.ctrlKey && !event.metaKey && !event.altKey && actionOf(session, event);
    if (!action) return;
    event.preventDefault();
    if (event.repeat && !event.key.startsWith("Arrow")) return;
    const message = await action().catch((error) => error.message);
    if (typeof message === "string") toast(message);
  }
  addEventListener("keydown", onkeydown, { signal: pageSignal() });
}

const counts = (status) =>
  `${count(status.disputed)} disputed and ${count(status.open)} open. The disputed come first, ${status.content?.contested ? "then the contested, " : ""}and then the least sure.`;

export function reviewPage(project, { id, queue }) {
  const isAudit = queue === "audit";
  const session = isAudit ? new Session(project, new AuditReview(project)) : new Session(project, new UnsureReview(project), id);
  followKeys(session);
  // Listing an audit reads every item, so only the other queue looks again after each change.
  async function load() {
    if ((await get([project])).kind === "pairwise") return get([project, "gold-pairs"]);
    if (!session.view || !isAudit) await session.look();
    return {};
  }
  const comparisons = (pairs) => [
    card(null, empty("Scores are not reviewed or audited", "To pin a comparison, open a competitor under Items.")),
    pinnedPairs(project, pairs),
  ];
  const tab = (label, query, isCurrent) => control(label, () => isCurrent || go(address(project, "review", query)), { "aria-pressed": String(isCurrent) });
  return [
    heading("Review", region(() => get([project, "status"]), (status) => (isAudit ? ABOUT_AUDIT : counts(status)), { node: el("span", {}, " ") }),
      tab("Unsure items", {}, !isAudit), tab("Audit", { queue: "audit" }, isAudit)),
    region(load, ({ pairs }) => (pairs ? comparisons(pairs) : session.node)),
  ];
}
