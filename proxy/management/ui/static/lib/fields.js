// Form fields. Each is {element, read()}.
import { parseJSON, session } from './api.js';
import { h } from './dom.js';
import { valueText } from './format.js';
import { button } from './parts.js';

const PLAIN = { autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' };

function labelled(label, control, hint, read = () => control.value) {
  return { read, element: h('label.field', {}, h('span', {}, label), control, hint && h('small', {}, hint)) };
}

export const text = (label, { hint, ...attributes } = {}) => labelled(label, h('input', { ...PLAIN, ...attributes }), hint);
export const required = (label, options) => text(label, { required: true, ...options });
export const lines = (label) => labelled(label, h('textarea', { ...PLAIN, rows: 6 }));

/** Reads as undefined while it is empty. */
export function number(label, { hint, ...attributes } = {}) {
  const input = h('input', { type: 'number', ...attributes });
  return labelled(label, input, hint, () => (input.value === '' ? undefined : input.valueAsNumber));
}

export function file(label) {
  const input = h('input', { type: 'file', accept: '.json,application/json', required: true });
  return labelled(label, input, null, () => input.files[0]);
}

/** An option is a value, or [value, label]. */
export function options(choices, chosen) {
  return choices.map((each) => (Array.isArray(each) ? each : [each, each]))
    .map(([value, label]) => h('option', { value, selected: value === chosen }, label));
}

export const choice = (label, choices, chosen, hint) => labelled(label, h('select', {}, options(choices, chosen)), hint);
export const vhost = () => choice('Vhost', session.vhosts, session.vhost || '/');

/** A field that is not asked for. */
export const fixed = (value) => ({ read: () => value });

export function check(label, checked = false) {
  const input = h('input', { type: 'checkbox', checked });
  return { element: h('label.check', {}, input, label), read: () => input.checked };
}

/** Reads as the names that are ticked. */
export function several(label, names, chosen) {
  const boxes = names.map((name) => check(name, chosen.includes(name)));
  return {
    element: h('fieldset.field', {}, h('legend', {}, label), h('div.row', {}, boxes.map((box) => box.element))),
    read: () => names.filter((_, i) => boxes[i].read()),
  };
}

const VALUE_TYPES = {
  text: { fits: (value) => typeof value === 'string' },
  number: { fits: (value) => typeof value === 'number' || JSON.isRawJSON?.(value), expected: 'a number' },
  boolean: { fits: (value) => typeof value === 'boolean', expected: 'true or false' },
  JSON: { fits: () => true, expected: 'JSON' },
};

function typedValue(key, written, type) {
  if (type === 'text') return written;
  const mistake = new Error(`The value of ${key} must be ${VALUE_TYPES[type].expected}.`);
  let value;
  try {
    value = parseJSON(written);
  } catch {
    throw mistake;
  }
  if (!VALUE_TYPES[type].fits(value)) throw mistake;
  return value;
}

let suggestionLists = 0;

/** Named, typed values, such as arguments or headers. known gives the types of the names to suggest. */
export function entries(label, known = {}, initial = {}) {
  const suggestions = h('datalist', { id: `suggestions-${++suggestionLists}` }, options(Object.keys(known)));
  const add = button('+ Add', () => addRow('', '').focus(), 'quiet');
  add.ariaLabel = `Add to ${label}`;
  const element = h('fieldset.field', {}, h('legend', {}, label), suggestions, add);

  function addRow(name, value) {
    const type = h('select', { 'aria-label': 'Value type' }, options(Object.keys(VALUE_TYPES), Object.keys(VALUE_TYPES).find((t) => VALUE_TYPES[t].fits(value))));
    const key = h('input', {
      ...PLAIN, 'aria-label': 'Key', placeholder: 'key', list: suggestions.id, value: name,
      oninput: () => { if (Object.hasOwn(known, key.value)) type.value = known[key.value]; },
    });
    const row = h('div.entry', {}, key, h('input', { ...PLAIN, 'aria-label': 'Value', placeholder: 'value', value: valueText(value) }), type,
      button('Remove', () => { row.remove(); add.focus(); }, 'quiet'));
    add.before(row);
    return key;
  }

  function read() {
    const table = new Map();
    for (const row of element.querySelectorAll('.entry')) {
      const [key, written, type] = [...row.children].map((control) => control.value);
      if (!key && !written) continue;
      if (!key) throw new Error(`The value ${written} needs a key.`);
      if (table.has(key)) throw new Error(`${key} is given twice.`);
      table.set(key, typedValue(key, written, type));
    }
    return Object.fromEntries(table);
  }

  for (const [name, value] of Object.entries(initial)) addRow(name, value);
  return { element, read };
}

export const elementsOf = (fields) => Object.values(fields).map((field) => field.element);
export const valuesOf = (fields) => Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.read()]));
