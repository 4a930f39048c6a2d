// The dialogs that create, change and delete a project.

import { HOME, address, go } from "../address.js";
import { call, read, route, send } from "../api.js";
import { el } from "../dom.js";
import { count, plural } from "../format.js";
import { muted, scroller, text } from "../parts.js";
import { may, token } from "../session.js";
import { ask, field, input, lines, linesIn, more, numberInput, row, select, tell, tick, valuesOf } from "./dialog.js";
import { methodFields, optionsIn } from "./method.js";

export const USUAL_RULE = { confidence: 0.87, min_answers: 2 };

const TOKENS_NAMED = 5;
const CONFLICT = "Someone has changed or deleted this project since you opened its settings. Cancel, and open them again to see theirs.";

const numbersIn = (form, names) => Object.fromEntries(names.filter((name) => form[name]).map((name) => [name, Number(form[name])]));

// Lines such as "kitten = cat".
function pairsIn(typed, label) {
  return Object.fromEntries(linesIn(typed).map((line) => {
    const parts = line.match(/^(.+?) = (.+)$/) ?? line.match(/^(.+?)=(.+)$/);
    if (!parts) throw new Error(`Under ${label}, “${line}” has no equals sign.`);
    return [parts[1].trim(), parts[2].trim()];
  }));
}

function startingQualityIn(typed) {
  return Object.fromEntries(Object.entries(pairsIn(typed, "Starting qualities")).map(([annotator, figures]) => {
    const [quality, worth] = figures.split(/\s+worth\s+/).map(Number);
    if ([quality, worth].some(Number.isNaN)) throw new Error(`Under Starting qualities, “${figures}” is not like “0.9 worth 20”.`);
    return [annotator, { quality, worth }];
  }));
}

const ruleFields = (rule) => [
  row(
    field("Settle at", numberInput("confidence", rule?.confidence, { min: 0, max: 1 })),
    field("Fewest answers", numberInput("min_answers", rule?.min_answers, { min: 0, step: 1 })),
    field("Most answers", numberInput("max_answers", rule?.max_answers, { min: 1, step: 1 }))),
  el("small", { class: "muted" }, "An item settles at that confidence. Leave it blank, and items stay open."),
];

const scaleFields = ({ project, working_set: size, partitions }) => more("Asking and scale", row(
  field("Working set", numberInput("working_set", size, { min: 0, step: 1, placeholder: project ? "all" : "default" }), "Items asked at a time; 0 for all."),
  field("Partitions", numberInput("partitions", partitions, { min: 1, step: 1, placeholder: "default" }), "They can rise, but not fall.")));

function labelFields(now) {
  const classes = [
    now.classes && el("div", {}, el("strong", {}, `Its classes: ${count(now.classes.length)}`),
      scroller("Its classes", el("ol", { class: "chips" }, now.classes.map((name) => el("li", {}, text(name)))))),
    field(now.classes ? "Add classes" : "Classes", lines("classes", [], now.classes ? 2 : 4),
      "One on each line, and in order for ordinal. A class cannot be taken away."),
  ];
  const aliases = Object.entries(now.aliases ?? {}).map((pair) => pair.join(" = "));
  return {
    classes: el("div", { class: "stack" }, classes),
    positive: field("Positive class", input("positive", { value: now.positive, placeholder: "automatic" })),
    aliases: field("Aliases", lines("aliases", aliases, 2), "Such as: kitten = cat"),
    useConfidence: tick("use_confidence", "An answer's own confidence weighs it", { checked: now.use_confidence }),
  };
}

// A field that was not touched is left out, where the service then keeps what it has. So are the
// rules and the game's settings, which have pages of their own.
function settingsIn(form, before, now, fields) {
  const isChanged = (name) => form[name] !== before[name];
  if (!form.confidence && form.max_answers) throw new Error("Give a confidence, or clear the most answers.");
  if (before.partitions && !form.partitions) throw new Error(`Partitions cannot fall, so give ${before.partitions} or more.`);
  const classes = [...(now.classes ?? []), ...(fields.classes.hidden ? [] : linesIn(form.classes))];
  return {
    kind: form.kind ?? now.kind,
    method: form.method,
    options: optionsIn(form),
    classes: classes.length ? classes : null,
    positive: (!fields.positive.hidden && form.positive) || null,
    settle: form.confidence ? { classes: now.settle?.classes, ...numbersIn(form, ["confidence", "min_answers", "max_answers"]) } : null,
    // The service takes a missing number to mean no change, so a cleared working set is sent as 0.
    ...(isChanged("working_set") && { working_set: Number(form.working_set) }),
    ...(isChanged("partitions") && numbersIn(form, ["partitions"])),
    ...(isChanged("aliases") && { aliases: pairsIn(form.aliases, "Aliases") }),
    ...(isChanged("use_confidence") && !fields.useConfidence.hidden && { use_confidence: Boolean(form.use_confidence) }),
    ...(isChanged("starting_quality") && { starting_quality: startingQualityIn(form.starting_quality) }),
  };
}

export const createProject = (name, settings) =>
  call("PUT", route([name]), { body: settings, headers: { "If-None-Match": "*" } });

// Creates a project, or shows the settings of the one that is named.
export async function editProject(project) {
  const [{ kinds }, response] = await Promise.all([read("v1/kinds"), project && send("GET", route([project]))]);
  const now = project ? await response.json() : { kind: "categorical", settle: USUAL_RULE, use_confidence: true };
  const [methods, labels] = [methodFields(now), labelFields(now)];
  function suit(name) {
    const kind = kinds.find((each) => each.kind === name);
    methods.suit(kind);
    labels.classes.hidden = !kind?.takes_classes || Boolean(project && !now.classes);
    labels.aliases.hidden = !kind?.takes_classes && name !== "tags";
    labels.positive.hidden = name !== "binary";
    labels.useConfidence.hidden = !kind?.takes_confidence;
  }
  const starting = Object.entries(now.starting_quality ?? {}).map(([name, it]) => `${name} = ${it.quality} worth ${it.worth}`);
  const isOpen = may("admin", project);
  const fields = el("fieldset", { class: "stack plain", disabled: !isOpen, onchange: ({ target }) => void (target.name === "kind" && suit(target.value)) },
    !project && field("Name", input("name", { required: true })),
    row(field("Kind", project ? input(null, { value: now.kind, disabled: true }) : select("kind", kinds.map((each) => each.kind), now.kind)), methods.method),
    methods.controls, labels.classes, labels.positive, ruleFields(now.settle),
    more("Labels and annotators", labels.aliases, labels.useConfidence,
      field("Starting qualities", lines("starting_quality", starting, 2), "Such as: expert-1 = 0.9 worth 20")),
    scaleFields(now));
  suit(now.kind);
  if (!isOpen) return void tell("Project settings", [muted("Only an admin's token can change them."), fields]);
  ask(project ? "Project settings" : "New project", project ? "Save" : "Create", fields, async (form) => {
    const body = settingsIn(form, before, now, labels);
    if (!project) return createProject(form.name.trim(), body).then(() => go(address(form.name.trim())));
    await call("PUT", route([project]), { body, headers: { "If-Match": response.headers.get("ETag") } })
      .catch((error) => Promise.reject(error.status === 412 ? new Error(CONFLICT) : error));
    return "The settings are saved.";
  });
  const before = valuesOf(fields.form);
}

// Deleting a project revokes its tokens. Only an admin of every project can list them.
async function warningOfTokens(project) {
  if (token.project) return "Every token for this project is revoked with it. Yours is one, so you will be signed out for good.";
  const own = (await read("v1/tokens")).tokens.filter((it) => it.project === project);
  const names = own.slice(0, TOKENS_NAMED).map((it) => it.name || it.id).join(", ") + (own.length > TOKENS_NAMED ? " and others" : "");
  return own.length ? `It also revokes ${plural(own.length, "token")}, whose holders will be locked out: ${names}.` : "";
}

export async function deleteProject(project) {
  const warning = await warningOfTokens(project);
  ask(`Delete ${project}?`, "Delete for good", [
    el("p", {}, "This erases every annotation and result. It cannot be undone."),
    el("p", { class: "warning" }, warning),
    field("Type its name to confirm", input("name", { required: true })),
  ], async (form) => {
    if (form.name !== project) throw new Error("That is not the project's name.");
    await call("DELETE", route([project]));
    await go(HOME);
    return `Deleted ${project}.`;
  });
}
