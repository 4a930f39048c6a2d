// The drawing of segments: a lane for the estimate, and one for each answer.

import { svg } from "../dom.js";
import { rounded, shortened } from "../format.js";
import { across, chart, extent, marked, scale, width } from "./plotting.js";

const MOST_LANES = 40;
const [TOP, LANE, LEFT] = [40, 16, 8];

const described = ({ start, end, label }) => `${label ? `${label}, ` : ""}${rounded(start, 5)} to ${rounded(end, 5)}`;

// As on a picture, its `view` is the area that it shows, so that an editor can draw on it.
export function segments({ estimate, reach = 0 }, answers) {
  const all = [...estimate, ...answers.flatMap((answer) => answer.value)];
  const [first, last] = extent([0, reach, ...all.flatMap(({ start, end }) => [start, end])]);
  const ends = [first, last > first ? last + 0.05 * (last - first) : first + 10];
  const x = scale(ends, LEFT, width() - LEFT);
  const bar = ({ start, end }, y, height) => ({ x: x(start), y, width: Math.max(x(end) - x(start), 1), height });
  const lanes = answers.slice(0, MOST_LANES);
  const bottom = TOP + LANE * lanes.length + 4;
  const room = (it, at) => ((estimate[at + 1]?.start ?? ends[1]) - it.start) / (ends[1] - ends[0]) * across();
  const drawn = chart(bottom + 20,
    estimate.map((it, at) => [
      svg("rect", { class: "estimate solid", ...bar(it, 18, 14) }, svg("title", {}, described(it))),
      it.label && room(it, at) >= 4 && svg("text", { class: "name", x: x(it.start), y: 12 }, shortened([it.label], Math.floor(room(it, at)))),
    ]),
    lanes.map((answer, lane) => [
      svg("line", { class: "rule", x1: LEFT, x2: width() - LEFT, y1: TOP + LANE * lane + 6, y2: TOP + LANE * lane + 6 }),
      answer.value.map((it) => marked("rect", answer, { class: "answer solid", ...bar(it, TOP + LANE * lane, 12) }, `${described(it)}: `)),
    ]),
    ends.map((end, place) => svg("text", { x: x(end), y: bottom + 14, "text-anchor": place ? "end" : "start" }, rounded(end, 4))));
  drawn.classList.add("timeline");
  const margin = ((ends[1] - ends[0]) * LEFT) / (width() - 2 * LEFT);
  drawn.view = [ends[0] - margin, 0, ends[1] - ends[0] + 2 * margin, 1];
  return drawn;
}
