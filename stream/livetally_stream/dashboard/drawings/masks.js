// Masks arrive as COCO's compressed RLE. One that is being drawn has polygons instead.

const LONGEST_SIDE = 640;
const ANSWER = [37, 99, 235];
const ESTIMATE = [240, 89, 14, 255];

function decode(text) {
  const counts = [];
  let value = 0;
  let scale = 1;
  for (const character of text) {
    const group = character.charCodeAt(0) - 48;
    value += (group & 31) * scale;
    scale *= 32;
    if (group & 32) continue;
    if (group & 16) value -= scale;
    counts.push(value + (counts.length > 2 ? counts.at(-2) : 0));
    [value, scale] = [0, 1];
  }
  return counts;
}

// Adds `amount` to each cell of a column-major grid whose centre the mask covers.
function stamp(grid, rows, columns, { size: [height, width], counts }, amount) {
  const runs = decode(counts);
  let top = [0, runs[0]]; // the run, and its end, at the top of the last column
  for (let x = 0; x < columns; x++) {
    const start = Math.floor(((x + 0.5) * width) / columns) * height;
    let [run, end] = top;
    for (let y = 0; y < rows; y++) {
      const pixel = start + Math.floor(((y + 0.5) * height) / rows);
      while (pixel >= end && run < runs.length - 1) end += runs[++run];
      if (y === 0) top = [run, end];
      if (run % 2) grid[x * rows + y] += amount;
    }
  }
}

// The answers' weight on each pixel, under the outline of the estimate.
export function paintMasks(canvas, estimate, answers) {
  const [rows, columns] = estimate.size.map((side) =>
    Math.ceil((side * LONGEST_SIDE) / Math.max(...estimate.size)));
  const [votes, inside] = [0, 1].map(() => new Float32Array(rows * columns));
  const total = answers.reduce((sum, answer) => sum + answer.shade, 0);
  for (const answer of answers) stamp(votes, rows, columns, answer.value, answer.shade / total);
  if (estimate.counts) stamp(inside, rows, columns, estimate, 1);

  const image = new ImageData(columns, rows);
  for (let cell = 0; cell < votes.length; cell++) {
    const [x, y] = [Math.floor(cell / rows), cell % rows];
    const outside = (dx, dy) => y + dy < 0 || y + dy >= rows || !inside[cell + dx * rows + dy];
    const onEdge = inside[cell] && (outside(-3, 0) || outside(3, 0) || outside(0, -3) || outside(0, 3));
    image.data.set(onEdge ? ESTIMATE : [...ANSWER, 130 * Math.sqrt(votes[cell])], 4 * (y * columns + x));
  }
  Object.assign(canvas, { width: columns, height: rows });
  const context = canvas.getContext("2d");
  context.putImageData(image, 0, 0);
  for (const corners of estimate.polygons ?? []) outline(context, corners.map((at) => (at * columns) / estimate.size[1]));
}

function outline(context, corners) {
  Object.assign(context, { strokeStyle: `rgb(${ESTIMATE.slice(0, 3)})`, lineWidth: 3 });
  context.beginPath();
  for (let at = 0; at < corners.length; at += 2) {
    context.lineTo(corners[at], corners[at + 1]);
    context.strokeRect(corners[at] - 2, corners[at + 1] - 2, 4, 4);
  }
  context.closePath();
  context.stroke();
}
