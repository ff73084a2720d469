// Builds and updates elements. A string only ever becomes a text node.

// Control characters, and those that reorder text, would let one name pose as another.
const DECEPTIVE = /[\x00-\x08\x0b-\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]/g;
const SVG_TAGS = new Set(['svg', 'path']);
const HANDLERS = ['onclick', 'onchange', 'onpointermove', 'onpointerleave'];

export const visible = (text) => text.replace(DECEPTIVE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

const isAbsent = (value) => value === undefined || value === null || value === false;

function nodes(children) {
  return [children].flat(Infinity).filter((child) => !isAbsent(child) && child !== '')
    .map((child) => (child instanceof Node ? child : document.createTextNode(visible(String(child)))));
}

/** h('a.name', {href}, 'text') makes an element. Absent attributes and children are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = SVG_TAGS.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  element.append(...nodes(children));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (isAbsent(value)) continue;
    if (name.startsWith('on') || name === 'value') element[name] = value;
    else element.setAttribute(name, value === true ? '' : value);
  }
  if (classes.length) element.classList.add(...classes);
  return element;
}

/** Gives parent these children, but keeps the nodes that fit, and with them focus and selection. */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, nodes(children));
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

// A row's data-key keeps a focused button with its own object when rows change places.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;

function patchChildren(parent, wanted) {
  const existing = Map.groupBy([...parent.childNodes], identity);
  const kept = wanted.map((fresh) => {
    const old = existing.get(identity(fresh))?.shift();
    return old ? patchNode(old, fresh) : fresh;
  });
  for (const unused of [...existing.values()].flat()) unused.remove();
  kept.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

function patchNode(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const handler of HANDLERS) old[handler] = fresh[handler];
  patchChildren(old, [...fresh.childNodes]);
  return old;
}

/** Hands the user a file. */
export function save(blob, filename) {
  const href = URL.createObjectURL(blob);
  h('a', { href, download: filename }).click();
  URL.revokeObjectURL(href);
}
