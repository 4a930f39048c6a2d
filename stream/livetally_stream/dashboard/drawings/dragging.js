// Drawing with the pointer, on a picture or a timeline. Each has a `view`: the area that it shows.

import { el } from "../dom.js";

const FRAMES = ".picture, .timeline";

const within = (number, low, high) => Math.min(Math.max(number, low), high);

// Where in the window an event was. One past the frame's edge counts as on the edge.
function spotOf({ clientX, clientY }, frame) {
  const { left, right, top, bottom } = frame.getBoundingClientRect();
  return [within(clientX, left, right), within(clientY, top, bottom)];
}

// A spot in the window, in the answers' units.
function pointOf([spotX, spotY], frame) {
  const [box, [x, y, width, height]] = [frame.getBoundingClientRect(), frame.view];
  const digits = (size) => (frame.matches(".timeline") && size < 1000 ? 2 : size > 50 ? 0 : 4);
  const along = (share, start, size) => Number((start + share * size).toFixed(digits(size)));
  return [along((spotX - box.left) / box.width, x, width), along((spotY - box.top) / box.height, y, height)];
}

// By shape: the left, top, right and bottom of the outline that follows a drag.
const OUTLINES = {
  box: ([x, y], [x2, y2]) => [Math.min(x, x2), Math.min(y, y2), Math.max(x, x2), Math.max(y, y2)],
  stretch: ([x], [x2], { top, bottom }) => [Math.min(x, x2), top, Math.max(x, x2), bottom],
  circle([x, y], [x2, y2]) {
    const radius = Math.hypot(x2 - x, y2 - y);
    return [x - radius, y - radius, x + radius, y + radius];
  },
};

// A node to put a drawing in. `ondraw` gets the two ends of each drag on it, or of each click.
// A `shape`, if one is given, is outlined while the pointer moves.
export function drawable(shape, ondraw) {
  const outline = el("div", { class: `outline ${shape}` });
  const frame = () => node.querySelector(FRAMES);
  let from = null;
  function onpointerdown(event) {
    if (event.button !== 0 || !event.target.closest(FRAMES)) return;
    from = spotOf(event, frame());
    node.setPointerCapture(event.pointerId); // so that the drag goes on past the edge
  }
  function onpointermove(event) {
    if (!from || !shape) return;
    const [left, top, right, bottom] = OUTLINES[shape](from, spotOf(event, frame()), frame().getBoundingClientRect());
    Object.assign(outline.style, { left: `${left}px`, top: `${top}px`, width: `${right - left}px`, height: `${bottom - top}px` });
    node.append(outline);
  }
  function onpointerup(event) {
    if (from) ondraw(pointOf(from, frame()), pointOf(spotOf(event, frame()), frame()));
  }
  function onlostpointercapture() {
    from = null;
    outline.remove();
  }
  const node = el("div", { class: "drawable", onpointerdown, onpointermove, onpointerup, onlostpointercapture });
  return node;
}
