// What an auditor may know of an item: the form that its value takes, but no one's value.

// By kind: the numbers in a value that are places on the picture or the timeline.
const PLACES = {
  box: (value) => value,
  boxes: (value) => value.flat(),
  "labelled-boxes": (value) => value.flatMap(({ box }) => box),
  points: (value) => value.flatMap(({ point }) => point),
  keypoints: (value) => value.filter(Boolean).flat(),
  segments: (value) => value.map(({ end }) => end),
};

// By kind: an empty value of the right size, from the values that were given.
const STARTS = {
  keypoints: ([first]) => first.map(() => null),
  mask: ([{ size }]) => ({ size, polygons: [] }),
  ranking: (values) => [...new Set(values.flat())].sort(),
};

// The auditor must draw in the answers' units, which may be fractions of the picture. So `reach` is
// the furthest place that was marked, rounded up to a power of ten so that it gives no place away.
function reachOf(kind, values) {
  const furthest = values.flatMap(PLACES[kind] ?? (() => [])).reduce((a, b) => Math.max(a, b), 0);
  return furthest > 1.5 ? 10 ** Math.ceil(Math.log10(furthest)) : Math.sign(furthest);
}

// `start` is the value that an editor opens with.
export function blinded(kind, { item, metadata, estimate, answers }) {
  const values = [estimate, ...answers.map(({ value }) => value)].filter((value) => value != null);
  const start = values.length ? STARTS[kind]?.(values) : undefined;
  return { item, metadata, estimate: null, answers: [], start, reach: reachOf(kind, values) };
}
