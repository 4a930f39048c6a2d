// Brings nodes up to date in place, so that the scroll, the focus and any selection stay.
// Nodes with the same `data-key` are the same thing. One with `data-whole` is replaced.

import { nodesOf } from "./dom.js";

const keyOf = (node) => node.dataset?.key ?? node.getAttribute?.("href") ?? undefined;
const isSame = (old, fresh) =>
  old.nodeName === fresh.nodeName && keyOf(old) === keyOf(fresh) && [old, fresh].every((it) => !it.dataset?.whole);

// Returns whether some rows have been kept from moving, and so need patching again later.
export function patch(parent, content) {
  const focused = document.activeElement;
  patchChildren(parent, nodesOf(content));
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  return Boolean(parent.querySelector("[data-held]"));
}

function patchChildren(parent, children) {
  const unused = [...parent.childNodes];
  const wanted = children.map((fresh) => {
    const at = unused.findIndex((old) => isSame(old, fresh));
    return at < 0 ? fresh : patchNode(unused.splice(at, 1)[0], fresh);
  });
  for (const old of unused) old.remove();
  wanted.forEach((node, at) => parent.childNodes[at] === node || parent.insertBefore(node, parent.childNodes[at] ?? null));
}

function patchNode(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = fresh.style.cssText; // the page's policy forbids the attribute
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name in { ...old.handlers, ...fresh.handlers }) old[name] = fresh.handlers[name] ?? null;
  old.handlers = fresh.handlers;
  if (isInUse(old)) patchRowsInPlace(old, [...fresh.children]);
  else patchChildren(old, [...fresh.childNodes]);
  return old;
}

const isInUse = (node) => node.matches("tbody:has(> [data-key])") &&
  (node.querySelector(":focus-visible") || (matchMedia("(hover: hover)").matches && node.matches(":hover")));

// Rows keep their places. One that has left the list is struck out, and new ones go at the end.
function patchRowsInPlace(body, rows) {
  const fresh = new Map(rows.map((row) => [keyOf(row), row]));
  for (const old of body.children) {
    if (fresh.has(keyOf(old))) patchNode(old, fresh.get(keyOf(old)));
    else strikeOut(old);
    fresh.delete(keyOf(old));
  }
  body.append(...[...fresh.values()].slice(0, Math.max(rows.length - body.children.length, 0)));
  body.toggleAttribute("data-held", true);
}

function strikeOut(row) {
  row.classList.add("gone");
  for (const button of row.querySelectorAll("button")) button.setAttribute("aria-disabled", "true");
}
