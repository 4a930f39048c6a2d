// The record of what has been done to annotators, by rules or by hand.

import { address } from "../address.js";
import { el } from "../dom.js";
import { banButton, pauseButton } from "../forms/ban.js";
import { Listing } from "../listing.js";
import { region } from "../live.js";
import { actions, card, empty, heading, link, table, text } from "../parts.js";
import { may } from "../session.js";
import { RULE_NAMES, actionBadge, endOf, timeOf } from "../standing.js";

const isStop = ({ action }) => action === "ban" || action === "pause";

// The columns that say what an action was, why and when.
export function actionColumns(project) {
  const source = ({ rule }) => (rule ? `Rule: ${RULE_NAMES[rule] ?? rule}` : "By hand");
  const why = (row) => (row.into
    ? ["Into ", link(address(project, "annotator", { id: row.into }), row.into)]
    : [text(row.reason ?? ""), (isStop(row) || row.action === "pass") && el("small", { class: "muted" }, source(row))]);
  return [
    { title: "Action", cell: (row) => [actionBadge(row), isStop(row) && el("small", { class: "muted" }, row.in_force ? endOf(row) : "ended")] },
    { title: "Why", cell: why },
    { title: "When", number: true, wide: true, cell: (row) => timeOf(row.time) },
  ];
}

export const actionKey = (row) => JSON.stringify([row.annotator, row.action, row.time]);

export function actionsPage(project, query) {
  const listing = new Listing(project, "actions", query);
  const undo = (row) => row.in_force && isStop(row) &&
    (row.action === "ban" ? banButton : pauseButton)(project, { annotator: row.annotator, banned: true, paused: true }, { class: "quiet" });
  const render = ({ actions: rows, next, list }) => card(null,
    rows.length
      ? table([
        { title: "Annotator", cell: (row) => link(address(project, "annotator", { id: row.annotator }), row.annotator) },
        ...actionColumns(project),
        may("admin", project) && actions(undo),
      ], rows, { key: actionKey, list })
      : empty("No actions", "Bans, pauses, passed tests and merges appear here. ", el("a", { href: address(project, "rules") }, "See the rules")),
    listing.pager(next));
  return [
    heading("Actions", "What the rules, and people, have done to annotators. The newest come first."),
    listing.filters("in_force", { "": "All", true: "In force" }),
    region(() => listing.read([project, "actions"], { descending: true, in_force: listing.query.in_force }), render),
  ];
}
