// The dialogs that change a project's rules. They show whom the new rules would stop.

import { call, route } from "../api.js";
import { el, show } from "../dom.js";
import { count, plural } from "../format.js";
import { muted, scroller, table, text } from "../parts.js";
import { FLAGS, RULE_NAMES, actionBadge, endOf } from "../standing.js";
import { amend } from "./amend.js";
import { ask, field, numberInput, row, select, tick, valuesOf } from "./dialog.js";

const TYPING_MS = 500;
const MOST_LISTED = 100;
const ONLY_ONE = ["test", "cap"];

const whole = (name, value, min, max) => numberInput(name, value, { min, max, step: 1, required: true });
const accuracy = (label, value, hint) => field(label, numberInput("accuracy", value, { min: 0.01, max: 1 }), hint);
const outcome = ({ then, hours }) => row(
  field("Then", select("then", [["pause", "Pause them"], ["ban", "Ban them"]], then), "A ban also stops their answers counting."),
  field("Hours", numberInput("hours", hours, { min: 0.01, max: 87600, placeholder: "for good" })));

const FIELDS = {
  test: (rule) => [
    row(field("Training items", whole("training", rule.training ?? 0, 0, 100), "The right answer is shown after each."),
      field("Test items", whole("answers", rule.answers ?? 30, 0, 100), "At most. They come from your gold.")),
    row(accuracy("Pass mark", rule.accuracy, "Up to 1. If blank, a little above chance."),
      field("Margin", numberInput("margin", rule.margin ?? 4, { min: 0.1, max: 100, required: true }), "It ends early this many answers from the mark.")),
  ],
  gold: (rule) => [
    row(field("Latest answers on gold", whole("answers", rule.answers ?? 20, 1, 100)),
      accuracy("Least accuracy", rule.accuracy, "Up to 1. If blank, chance.")),
    outcome(rule),
  ],
  flag: (rule) => [
    el("fieldset", { class: "row" }, el("legend", {}, "Flags"), Object.entries(FLAGS).map(([flag, title]) =>
      tick(flag, flag, { title, checked: (rule.flags ?? ["constant", "contrary", "rushing"]).includes(flag) }))),
    field("Fewest answers", whole("answers", rule.answers ?? 10, 1, 1000), "The rule waits until they have given this many."),
    outcome(rule),
  ],
  speed: (rule) => [
    row(field("Least seconds", numberInput("seconds", rule.seconds ?? 1, { min: 0.01, max: 86400, required: true }), "For their median answer."),
      field("Latest timed answers", whole("answers", rule.answers ?? 10, 1, 100))),
    outcome(rule),
  ],
  cap: (rule) => field("Answers a day", whole("answers", rule.answers ?? 500, 1, 5000), "Days are in UTC."),
};

function ruleIn(on, form) {
  const numbers = ["training", "answers", "accuracy", "margin", "seconds", "hours"].filter((name) => form[name]);
  const flags = on === "flag" ? Object.keys(FLAGS).filter((flag) => form[flag]) : undefined;
  if (flags?.length === 0) throw new Error("Choose at least one flag.");
  return { on, flags, then: form.then, ...Object.fromEntries(numbers.map((name) => [name, Number(form[name])])) };
}

function describePreview({ annotators, actions }) {
  if (!actions.length) return el("p", {}, `By the answers so far, these rules would stop none of ${plural(annotators, "annotator")}.`);
  const stopped = new Set(actions.map((it) => it.annotator)).size;
  return [
    el("p", { class: "warning" }, `By the answers so far, these rules would stop ${count(stopped)} of ${plural(annotators, "annotator")}.`),
    scroller("Who would be stopped", table([
      { title: "Annotator", cell: (it) => text(it.annotator) },
      { title: "Would be", cell: (it) => [actionBadge(it), el("small", {}, endOf(it))] },
      { title: "Why", cell: (it) => text(it.reason ?? "") },
    ], actions.slice(0, MOST_LISTED))),
    actions.length > MOST_LISTED && muted(`These are the first ${MOST_LISTED}.`),
    actions.some((it) => it.rule === "test") && muted("The preview tests everyone, but the entry test itself is only for newcomers."),
  ];
}

// New rules act at once on the answers so far. So Save waits for the preview of exactly these
// rules, and if that brings anything that the user has not yet seen, it must be pressed again.
function askWithPreview({ project, rules: before }, title, content, rulesIn) {
  const result = el("div", { class: "stack preview", role: "status" });
  let [latest, timer] = [{}];
  function preview(rules) {
    if (JSON.stringify(rules) === latest.rules) return latest;
    latest.request?.abort();
    const own = (latest = { rules: JSON.stringify(rules), request: new AbortController() });
    show(result, muted("Working out whom these rules would stop…"));
    own.done = call("POST", route([project, "rules", "preview"]), { body: { rules }, signal: AbortSignal.any([closed, own.request.signal]) })
      .then((found) => [describePreview(found), !found.actions.length], (error) => [muted(`There is no preview: ${error.message}`), false])
      .then(([words, isHarmless]) => {
        Object.assign(own, { isShown: true, isHarmless });
        if (own === latest) show(result, words);
      });
    return own;
  }
  function previewForm() {
    try {
      if (fields.form.checkValidity()) return void preview(rulesIn(valuesOf(fields.form)));
    } catch {} // Save says what is missing
    latest.request?.abort();
    latest = {};
    show(result);
  }
  function oninput() {
    clearTimeout(timer);
    timer = setTimeout(previewForm, TYPING_MS);
  }
  const fields = el("fieldset", { class: "stack", oninput }, content);
  const closed = ask(title, "Save", [fields, result], async (form) => {
    const rules = rulesIn(form);
    const own = preview(rules);
    const wasShown = own.isShown;
    await own.done;
    if (closed.aborted) return null;
    if (!wasShown && !own.isHarmless) throw new Error("Read the preview first, and then press Save again.");
    await amend(project, "rules", before, rules);
    return "The rules are saved.";
  });
  previewForm();
}

export function addRule(settings) {
  const isTaken = (on) => ONLY_ONE.includes(on) && settings.rules.some((rule) => rule.on === on);
  const sorts = Object.entries(RULE_NAMES).filter(([on]) => !isTaken(on));
  const own = el("div", { class: "stack" }, FIELDS[sorts[0][0]]({}));
  const sort = select("on", sorts);
  sort.oninput = () => show(own, FIELDS[sort.value]({}));
  askWithPreview(settings, "Add a rule", [field("Rule", sort), own], (form) => [...settings.rules, ruleIn(form.on, form)]);
}

export function editRule(settings, at) {
  const rule = settings.rules[at];
  askWithPreview(settings, RULE_NAMES[rule.on], FIELDS[rule.on](rule), (form) => settings.rules.with(at, ruleIn(rule.on, form)));
}

export function useDefaultRules(settings) {
  askWithPreview(settings, "Use the default rules?", [
    el("p", {}, "Newcomers take an entry test. Anyone who is flagged as constant, contrary, rushing or random, ",
      "or who does worse than chance on gold, is paused for good. You can then edit each rule."),
    muted("The test needs 30 gold items, and more to hide among the other items."),
  ], () => "default");
}

export function removeRule({ project, rules }, at) {
  ask(`Remove the rule “${RULE_NAMES[rules[at].on]}”?`, "Remove", el("p", {}, "Those whom it has paused or banned stay so."),
    () => amend(project, "rules", rules, rules.toSpliced(at, 1)).then(() => "The rule is removed."));
}
