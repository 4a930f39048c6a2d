// Turns an estimate or an answer into a value that can be gold.

import { hasOneClass, labelsIn } from "./format.js";

const folded = (label) => label.trim().normalize().toLowerCase();
const numberIn = (label) => (/^-?\d{1,15}(\.0+)?$/.test(label) ? Number(label) : NaN);
const isSameLabel = (first, second) => folded(first) === folded(second) || numberIn(first) === numberIn(second);

// The labels that an item's value must be one of, or null if it may be anything.
export const listedLabels = ({ kind, classes }, { metadata }) =>
  (hasOneClass(kind) ? classes : kind === "choice" ? metadata?.options ?? classes : null) ?? null;

// An answer keeps its annotator's spelling, so "paris" may stand for the option "Paris".
function asListed(label, listed, aliases) {
  const meant = Object.entries(aliases ?? {}).find(([alias]) => isSameLabel(alias, label))?.[1] ?? label;
  return [label, meant].find((it) => listed.includes(it)) ?? listed.find((it) => isSameLabel(it, meant)) ?? label;
}

export function asGold(settings, state, value) {
  const listed = listedLabels(settings, state);
  if (listed) return asListed(labelsIn(value)[0], listed, settings.aliases);
  return ["labelled-boxes", "points", "segments"].includes(settings.kind) ? value.map(({ confidence, ...mark }) => mark) : value;
}
