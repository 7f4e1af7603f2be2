// Building elements. Strings only ever become text nodes, so no label can become markup.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Show warnings and an error, in place of any earlier ones. */
export function showNotes(id, notes, error) {
  const shown = notes.map((note) => html("p", { class: "note" }, note));
  if (error) shown.push(html("p", { class: "note error" }, error));
  const text = shown.map((note) => note.textContent).join("");
  if (text !== byId(id).textContent) byId(id).replaceChildren(...shown);
}
