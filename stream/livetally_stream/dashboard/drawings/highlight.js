// Pointing at an answer, or focusing it, lights up everything that is that annotator's.

let annotator;

function light() {
  for (const node of document.querySelectorAll("[data-annotator]")) {
    node.classList.toggle("lit", node.dataset.annotator === annotator);
  }
  for (const canvas of document.querySelectorAll("canvas")) canvas.highlight?.(annotator);
}

function follow({ target }) {
  const found = target.closest?.("[data-annotator]")?.dataset.annotator;
  if (found === annotator) return;
  annotator = found;
  light();
}

addEventListener("pointerover", follow);
addEventListener("focusin", follow);
addEventListener("redrawn", () => annotator && light());
