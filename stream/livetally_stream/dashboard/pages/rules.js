// The rules that test, pause and ban annotators automatically.

import { address } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { count, plural, rounded } from "../format.js";
import { addRule, editRule, removeRule, useDefaultRules } from "../forms/rule.js";
import { region } from "../live.js";
import { actions, button, card, empty, heading, muted, table } from "../parts.js";
import { may } from "../session.js";
import { RULE_NAMES } from "../standing.js";

const share = (accuracy) => `${rounded(100 * accuracy)}%`;
const stop = ({ then, hours }) => `${then === "ban" ? "Ban" : "Pause"}, ${hours ? `for ${plural(hours, "hour")}` : "for good"}, anyone`;

const SENTENCES = {
  test: ({ training, answers, accuracy }) => [
    training > 0 && `Newcomers train on ${plural(training, "gold item")}. `,
    answers > 0 && `Newcomers are tested on up to ${plural(answers, "gold item")}, and are paused for good ` +
      `unless they ${accuracy ? `get ${share(accuracy)} right` : "do clearly better than chance"}.`,
  ],
  gold: (rule) => `${stop(rule)} whose accuracy is below ${rule.accuracy ? share(rule.accuracy) : "chance"} over their last ${plural(rule.answers, "answer")} on gold.`,
  flag: (rule) => `${stop(rule)} who is flagged as ${new Intl.ListFormat("en", { type: "disjunction" }).format(rule.flags)} after ${count(rule.answers)} or more answers.`,
  speed: (rule) => `${stop(rule)} whose median time is under ${rule.seconds} s over their last ${plural(rule.answers, "timed answer")}.`,
  cap: ({ answers }) => `Pause anyone who has given ${plural(answers, "answer")} in a day, until midnight in UTC.`,
};

// A test counts its missing items as right, so one with too little gold lets everyone through.
function shortOfGold(rules, gold) {
  const test = rules.find((rule) => rule.on === "test");
  const needed = test ? test.training + test.answers : 0;
  return gold < needed && el("p", { class: "warning" },
    `The entry test takes ${plural(needed, "gold item")}, but the project has ${count(gold)}. The missing answers count as right.`);
}

function render({ settings, gold }) {
  const { project, rules, group } = settings;
  const isAdmin = may("admin", project);
  const controls = (at) => [
    button("Edit", () => editRule(settings, at), { class: "quiet" }),
    button("Remove", () => removeRule(settings, at), { class: "quiet" }),
  ];
  return [
    heading("Rules", "They test newcomers, and pause or ban those who do badly. A new rule also acts on the answers so far.",
      isAdmin && !rules.length && button("Use the default rules", () => useDefaultRules(settings)),
      isAdmin && button("Add a rule", () => addRule(settings), { class: "primary" })),
    card(null,
      rules.length
        ? table([
          { title: "Rule", cell: (at) => [el("strong", {}, RULE_NAMES[rules[at].on]), el("div", {}, SENTENCES[rules[at].on](rules[at]))] },
          isAdmin && actions(controls),
        ], [...rules.keys()])
        : empty("No rules", "Without them, a cheat is only flagged, and goes on being handed items."),
      shortOfGold(rules, gold),
      group && muted(`Every project of the group “${group}” shares these rules, and each pause and ban.`)),
    el("p", {}, el("a", { href: address(project, "actions") }, "See who has been paused or banned")),
  ];
}

export const rulesPage = (project) =>
  region(async () => ({ settings: await get([project]), gold: (await get([project, "status"])).gold }), render);
