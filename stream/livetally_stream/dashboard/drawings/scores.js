// Drawings of competitors' scores.

import { svg } from "../dom.js";
import { decimal } from "../format.js";
import { table, text } from "../parts.js";
import { scale } from "./plotting.js";
import { tally } from "./tallies.js";

const MOST_OPPONENTS = 30;

// A score with its interval, on a scale that has these ends.
export function interval({ estimate, low, high }, ends) {
  const x = scale(ends, 5, 195);
  return svg("svg", { class: "interval", viewBox: "0 0 200 12", role: "img", "aria-label": `${decimal(low)} to ${decimal(high)}` },
    svg("title", {}, `${decimal(low)} to ${decimal(high)}`),
    svg("line", { class: "answer", x1: x(low), x2: x(high), y1: 6, y2: 6 }),
    svg("circle", { class: "estimate", cx: x(estimate), cy: 6, r: 3 }));
}

const opponentIn = (answer, item) => (answer.left === item ? answer.right : answer.left);

// A row for each of a competitor's commonest opponents, with its wins, ties and losses.
export function record({ item }, answers) {
  const rows = [...Map.groupBy(answers, (answer) => opponentIn(answer, item))]
    .sort((a, b) => b[1].length - a[1].length).slice(0, MOST_OPPONENTS);
  const column = (title, winner) => ({
    title,
    cell: ([other, own]) => tally(own.filter((answer) => answer.value === winner(other)), rows[0][1].length),
  });
  return table([
    { title: "Against", cell: ([other]) => text(other) },
    column("Won", () => item), column("Tied", () => "tie"), column("Lost", (other) => other),
  ], rows);
}
