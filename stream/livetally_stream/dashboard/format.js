// Numbers and values as text. Rounding never makes one look like something that it is not.

const NONE = "–";
const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const decimal = (number) => (number == null ? NONE : number.toFixed(2));

// Rounded down, so that it never seems to have reached a threshold, or 1.
export const confidence = (number) => decimal(Math.floor(100 * number + 1e-9) / 100);

// A number that was worked out. One that was typed has few enough digits to be kept whole.
export function rounded(number, digits = 8) {
  if (Number(number.toPrecision(13)) === number) return String(number);
  return String(Number(number.toPrecision(Math.min(Math.max(digits, Math.log10(Math.abs(number)) + 4), 17))));
}

export function percent(share, digits = 0) {
  if (share == null) return NONE;
  const shown = (100 * share).toFixed(digits);
  if (share <= 0 || share >= 1 || ![0, 100].includes(Number(shown))) return `${shown}%`;
  return digits < 2 ? percent(share, digits + 1) : share < 0.5 ? "<0.01%" : ">99.99%";
}

export const points = (share) => (100 * share).toLocaleString("en", { signDisplay: "exceptZero", minimumFractionDigits: 1, maximumFractionDigits: 1 });

export function duration(seconds) {
  const [size, unit] = UNITS.find(([least]) => seconds >= 2 * least) ?? UNITS.at(-1);
  return `${count(Math.round(Math.max(seconds, 0) / size))} ${unit}`;
}

export const ago = (time) => `${duration((Date.now() - Date.parse(time)) / 1000)} ago`;

export function clock(seconds) {
  const time = new Date(1000 * seconds);
  const isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString(undefined, { timeStyle: "short", ...(!isToday && { dateStyle: "medium" }) });
}

// Cuts names to a length. Those that would then look alike keep the part where they differ.
export function shortened(names, most) {
  const half = Math.floor(most / 2);
  const cut = (name) => (name.length <= most ? name : `${name.slice(0, half)}…${name.slice(1 - half)}`);
  return names.map((name) => {
    const twins = names.filter((other) => other !== name && cut(other) === cut(name));
    if (!twins.length) return cut(name);
    const at = name.split("").findIndex((letter, place) => twins.some((other) => other[place] !== letter));
    return `…${name.slice(Math.max(at - 4, 0), at + most - 6)}…`;
  });
}

// An answer's probabilities by label, the likeliest first.
export const byProbability = (value) => Object.entries(value).sort((a, b) => b[1] - a[1]);

// The labels that an answer chose. Probabilities choose their likeliest.
export const labelsIn = (value) => (value?.constructor === Object ? [byProbability(value)[0][0]] : [value].flat());

export const hasOneClass = (kind) => ["binary", "categorical", "ordinal"].includes(kind);

// A value on one line, with its numbers in full.
export function summary(kind, value, number = String) {
  if (value == null) return NONE;
  if (kind === "mask") return `mask, ${value.size[0]} × ${value.size[1]}`;
  if (["spans", "segments", "labelled-boxes", "points"].includes(kind)) {
    const counts = [...Map.groupBy(value, ({ label }) => label)]
      .map(([label, own]) => (label ? `${label} × ${count(own.length)}` : plural(own.length, kind.slice(0, -1))));
    return counts.join(", ") || "nothing here";
  }
  if (kind === "keypoints") return `${count(value.filter(Boolean).length)} of ${plural(value.length, "point")}`;
  if (kind === "pairwise") return decimal(value);
  if (kind === "boxes") return value.length ? plural(value.length, "object") : "nothing here";
  if (kind === "ranking") return value.join(" › ");
  if (kind === "multilabel" || kind === "tags") return value.join(", ") || "none of them";
  if (kind === "box") return `[${value.map((corner) => rounded(corner, 5)).join(", ")}]`;
  if (kind === "vector") return `[${value.map((each) => number(each)).join(", ")}]`;
  if (hasOneClass(kind) && typeof value === "object") {
    return byProbability(value).slice(0, 3).map(([label, share]) => `${label} ${percent(share)}`).join(", ");
  }
  if (typeof value === "number") return number(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

export const estimateOf = (kind, { estimate, gold }) => summary(kind, estimate, gold ? String : rounded);

export const comparison = ({ left, right, context, value }) =>
  `${left} ${value === left ? ">" : value === right ? "<" : "="} ${right}${context ? `, on ${context}` : ""}`;

export function describeRule(rule) {
  if (!rule) return "This project has no settle rule, so items stay open.";
  const limit = rule.max_answers ? ` One still unsure at ${rule.max_answers} is disputed.` : "";
  const own = Object.entries(rule.classes ?? {}).map(([label, it]) =>
    ` “${label}” needs ${it.confidence ?? rule.confidence} and ${plural(it.min_answers ?? rule.min_answers, "answer")}.`);
  return `An item settles at confidence ${rule.confidence}, with ${plural(rule.min_answers, "answer")} or more.${limit}${own.join("")}`;
}
