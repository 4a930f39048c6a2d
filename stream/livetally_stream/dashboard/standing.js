// Words for where an annotator stands: their flag, and what has been done to them.

import { el } from "./dom.js";
import { clock } from "./format.js";
import { badge } from "./parts.js";

export const FLAGS = {
  random: "Their answers are no better than guesses.",
  constant: "They give nearly always the same answer, whatever the item.",
  contrary: "They are wrong more often than a guesser would be.",
  colluding: "They repeat the wrong answers of other suspects.",
  declined: "They used to answer well, and lately have not.",
  copying: "They accept the suggested answer without judging it.",
  rushing: "They answer much faster than the others, and less well.",
};

export const RULE_NAMES = { test: "Entry test", gold: "Accuracy on gold", flag: "Flags", speed: "Speed", cap: "Daily cap" };

const DONE = { ban: "banned", unban: "unbanned", pause: "paused", resume: "resumed", pass: "passed", merge: "merged" };

export const actionBadge = ({ action }) => badge(DONE[action]);
export const timeOf = (date) => clock(Date.parse(date) / 1000);
export const endOf = ({ until }) => (until ? `until ${timeOf(until)}` : "for good");

export const standing = ({ banned, paused, flag }) => (banned
  ? badge("banned")
  : [paused && [badge("paused"), " "], flag && el("span", { title: FLAGS[flag] }, badge(flag))]);
