// An item's answers, and why they give its estimate.

import { address } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { answersDrawn, drawing, drawsOnImage } from "../drawings/index.js";
import { photo } from "../drawings/pictures.js";
import { learnUnit, textOf } from "../drawings/positions.js";
import { comparison, confidence, count, decimal, describeRule, hasOneClass, labelsIn, percent, plural, points, rounded, summary } from "../format.js";
import { actions, badge, card, empty, link, muted, table, text } from "../parts.js";

const MOST_LISTED = 200;
const LEAST_EFFECT = 0.005;

const LEGENDS = {
  text: "■ The less sure a word of the estimate, the more it is shaded. The answers are blue.",
  pairwise: "■ Its comparisons. The fainter a block, the less it weighs.",
};

// Gives the project's settings, and the item's state with its answers, the heaviest first.
export async function loadItem(project, item) {
  const [settings, state] = await Promise.all([get([project]), get([project, "items", item], { effects: true })]);
  if (settings.kind === "spans") learnUnit(project, state);
  return { settings, state: { ...state, answers: state.answers.toSorted((a, b) => b.weight - a.weight) } };
}

const passageOf = (metadata) => textOf(metadata) && el("p", { class: "passage", dir: "auto" }, textOf(metadata));

// The item itself: its picture and its text.
export const subject = (metadata) => [photo(metadata), passageOf(metadata)].filter(Boolean);

export function metadataTable(metadata) {
  const shown = (value) => summary("", value).replace(/^(data:[^,]*,).+/s, "$1…");
  return table([
    { title: "Field", cell: ([name]) => text(name) },
    { title: "Value", cell: ([, value]) => text(shown(value)) },
  ], Object.entries(metadata));
}

function legend(kind, state, isProposal) {
  const [drawn, all] = [answersDrawn(kind, state), state.answers.length];
  const words = isProposal
    ? `■ What would be gold.${all ? " The answers are blue." : ""}`
    : LEGENDS[kind] ?? "■ The estimate. The answers are blue, and the fainter, the less they weigh.";
  return el("p", { class: "legend" }, words, drawn < all && ` Only the heaviest of its ${count(all)} answers are drawn.`);
}

// The item with its answers and its estimate. With a `proposal`, that is drawn in the estimate's place.
export function picture(settings, state, proposal) {
  const { kind } = settings;
  const shown = proposal === undefined ? state : { ...state, estimate: proposal, words: null };
  const drawn = shown.estimate != null && drawing(settings, shown);
  if (!drawn) return subject(state.metadata);
  return [
    !drawsOnImage(kind) && photo(state.metadata),
    kind !== "spans" && passageOf(state.metadata),
    drawn,
    legend(kind, state, proposal !== undefined),
  ];
}

function standing({ gold, state, n, estimate, confidence: sure }, rule) {
  if (gold) return "It is gold, so the answers do not move it.";
  const isKept = state === "settled" && sure < (rule?.classes?.[estimate]?.confidence ?? rule?.confidence);
  return `${describeRule(rule)} This one has ${confidence(sure)} from ${plural(n, "answer")}, and is ${state}.` +
    (isKept ? " It met the rule earlier, and reopens only if its estimate changes or its confidence falls well below." : "");
}

// Such as someone who says "dog" of most cats.
function surprises({ kind }, { estimate, answers }) {
  const against = answers.filter(({ value, effect }) => effect?.support > LEAST_EFFECT && labelsIn(value)[0] !== estimate);
  if (!hasOneClass(kind) || !against.length) return null;
  return el("p", {}, `${plural(against.length, "answer")} that did not say `, text(estimate),
    " made it more likely, since their annotators often answer that way when it is ", text(estimate), ".");
}

const isOneLabel = ({ probabilities, estimate }) => Boolean(probabilities) && typeof estimate === "string";

export function why(settings, state) {
  const effects = isOneLabel(state)
    ? ["An answer's effect is the points that it adds to the estimate's probability, against leaving it out.",
      settings.method !== "majority" && " How common each class is can count too."]
    : "An answer's effect is how far the estimate would move if it were left out.";
  return card("Why this estimate",
    el("p", {}, standing(state, settings.settle)),
    state.predicted && el("p", {}, "The estimate is a prediction from the item's features."),
    state.contested && el("p", {}, "The item's features point to another value than its answers do, and the estimate weighs both."),
    surprises(settings, state),
    state.answers.some(({ effect }) => effect) && muted(effects));
}

const sizeOf = (state, { effect }) => (effect ? Math.abs(isOneLabel(state) ? effect.support : effect.moved) : 0);

function effectOf(kind, state, { effect }) {
  if (!effect) return "–";
  const isNamed = typeof effect.estimate !== "object" && effect.estimate !== state.estimate;
  const without = isNamed && el("small", { class: "muted" }, "without it, ", text(summary(kind, effect.estimate, rounded)));
  if (!isOneLabel(state)) return [percent(effect.moved < LEAST_EFFECT ? 0 : effect.moved), effect.moved >= LEAST_EFFECT && without];
  const tone = Math.abs(effect.support) >= LEAST_EFFECT && (effect.support < 0 ? "against" : "for");
  return [el("span", { class: tone }, points(effect.support)), without];
}

export function answersCard({ project, kind }, state, action) {
  if (!state.answers.length) {
    return card(null, state.set_aside?.length
      ? empty("No answer fits", `All are set aside${state.gold ? ", since they do not fit its gold" : ""}.`)
      : empty("No answers yet", "They will appear here as they come."));
  }
  const rows = state.answers.slice(0, MOST_LISTED).toSorted((a, b) => sizeOf(state, b) - sizeOf(state, a));
  const author = (row) => [link(address(project, "annotator", { id: row.annotator }), row.annotator), row.flag && [" ", badge(row.flag)]];
  return card("Answers",
    table([
      { title: "Annotator", cell: author },
      { title: "Answer", cell: (row) => text(row.left ? comparison(row) : summary(kind, row.value)) },
      rows.some((row) => row.effect)
        ? { title: "Effect", number: true, cell: (row) => effectOf(kind, state, row) }
        : { title: "Agreement", number: true, cell: (row) => percent(row.agreement) },
      { title: "Weight", number: true, wide: true, cell: (row) => decimal(row.weight) },
      action && actions(action),
    ], rows, { key: (row) => JSON.stringify([row.annotator, row.left, row.right, row.context, row.id]), list: state.item, attributes: (row) => ({ "data-annotator": row.annotator }) }),
    state.n > rows.length && muted(`These are the ${rows.length} heaviest of ${count(state.n)}.`));
}
