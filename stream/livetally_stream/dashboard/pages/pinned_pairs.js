// The comparisons whose winner is known.

import { comparison } from "../format.js";
import { withdrawPair } from "../gold_changes.js";
import { actions, button, card, muted, table, text } from "../parts.js";
import { may } from "../session.js";

export function pinnedPairs(project, pairs) {
  return pairs.length > 0 && card("Pinned comparisons",
    table([
      { title: "Known result", cell: (pair) => text(comparison(pair)) },
      may("write", project) && actions((pair) => button("Withdraw", () => withdrawPair(project, pair), { class: "quiet" })),
    ], pairs, { key: ({ left, right, context }) => JSON.stringify([left, right, context]) }),
    muted("Each is gold: it rates everyone who compares the two."));
}
