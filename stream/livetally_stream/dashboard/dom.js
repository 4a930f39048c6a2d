// Elements are built only here, and strings only ever become text nodes.

function fill(node, attributes, children) {
  node.handlers = {}; // so that a patch can hand them on
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node[name] = node.handlers[name] = value;
    else if (name === "style") for (const pair of Object.entries(value)) node.style.setProperty(...pair);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...nodesOf(children));
  return node;
}

export const nodesOf = (children) =>
  [children].flat(Infinity).filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(child)));

export const el = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const show = (node, ...children) => node.replaceChildren(...nodesOf(children));
