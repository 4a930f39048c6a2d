// A bar that counts answers.

import { el } from "../dom.js";
import { count } from "../format.js";
import { of, tip } from "./plotting.js";

const MOST_BLOCKS = 30;
const FEWEST_IN_A_FULL_BAR = 5;

// `most` is the count of the longest bar beside it. Each answer has a block while they all fit.
export function tally(answers, most) {
  const block = (answer) => el("span", { title: tip(answer), ...of(answer), style: { opacity: answer.shade } });
  const width = `${(100 * answers.length) / Math.max(most, FEWEST_IN_A_FULL_BAR)}%`;
  const blocks = most <= MOST_BLOCKS ? answers.map(block) : answers.length > 0 && el("span");
  return el("div", { class: "tally" },
    el("span", { class: answers.length ? null : "muted" }, count(answers.length)),
    el("div", {}, el("div", { class: "votes", style: { width } }, blocks)));
}
