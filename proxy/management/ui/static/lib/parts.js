// The small pieces that pages are made of.
import { exchangeSegment } from './api.js';
import { h, visible } from './dom.js';
import { valueText } from './format.js';

const TOAST_MS = 6000;

export const href = (...segments) => `#/${segments.map(encodeURIComponent).join('/')}`;
export const go = (...segments) => { location.hash = href(...segments); };

export const name = (text) => h('span.name', { title: visible(text) }, text);
export const link = (text, ...segments) => h('a.name', { href: href(...segments), title: visible(text) }, text);
export const exchangeTitle = (exchange) => exchange || '(default)';
export const queueLink = (vhost, queue) => link(queue, 'queues', vhost, queue);
export const exchangeLink = (vhost, exchange) => link(exchangeTitle(exchange), 'exchanges', vhost, exchangeSegment(exchange));

export const soft = (text) => h('span.soft', {}, text);
export const code = (text) => (text === '' ? soft('(empty)') : h('code', {}, text));
export const tag = (text, colour) => h('span.tag', { class: colour }, text);
export const tags = (texts) => texts.filter(Boolean).map((text) => tag(text));

/** Arguments, headers or a policy's definition. Undefined if there are none. */
export function settings(table) {
  const entries = Object.entries(table ?? {});
  return entries.length ? entries.map(([key, value]) => h('code.setting', {}, soft(`${key}: `), valueText(value))) : undefined;
}

const STATE_COLOURS = { running: 'teal', up: 'teal', single_active: 'teal', starting: 'amber', waiting: 'amber', draining: 'amber', flow: 'amber', blocking: 'amber' };
export const state = (word) => h('span.state', { class: STATE_COLOURS[word] ?? 'red' }, word.replaceAll('_', ' '));

export const button = (label, onclick, kind) => h('button', { type: 'button', onclick, class: kind }, label);

/** A button in a table's row. Its accessible name says which row. */
export const rowButton = (label, subject, onclick, kind) => h('button.quiet', { type: 'button', onclick, class: kind, 'aria-label': `${label} ${subject}` }, label);

export function heading(title, above, ...actions) {
  return h('div.heading', {},
    h('div', {}, above && h('p.soft', {}, above), h('h1', { tabindex: -1 }, title)),
    h('div.row', {}, actions));
}

/** The line above an object's name: the way back to its list, and its vhost. */
export const trail = (label, list, vhost) => [h('a', { href: href(list) }, label), vhost && [' · vhost ', name(vhost)]];

export function panel(title, actions, ...content) {
  return h('section.panel', { 'aria-label': title }, h('header', {}, h('h2', {}, title), h('div.row', {}, actions)), content);
}

export const pair = (...panels) => h('div.pair', {}, panels);
export const padded = (...content) => h('div.padded', {}, content);
export const empty = (text) => h('p.empty', {}, text);

const present = (values) => Object.entries(values).filter(([, value]) => ![undefined, null, false, ''].includes(value));

/** Headline figures, by label. */
export const tiles = (values) => h('dl.tiles', {}, present(values).map(([label, value]) => h('div', {}, h('dt', {}, label), h('dd', {}, value))));

/** Details, by label. Absent ones are left out. */
export const facts = (values) => h('dl.facts', {}, present(values).map(([label, value]) => [h('dt', {}, label), h('dd', {}, value)]));

export const notice = (colour, ...content) => h('p.notice', { class: colour, role: colour === 'red' ? 'alert' : 'status' }, h('span', {}, content));

const ERROR_LEADS = { 400: 'Refused', 401: 'Not allowed', 403: 'Not allowed', 404: 'Not found', 413: 'Too large', 501: 'Not supported', 503: 'Unavailable' };

export function problem(error, addition) {
  const lead = ERROR_LEADS[error.status];
  const text = error.message === 'Not Found' ? 'It does not exist, or no longer does.' : error.message;
  return notice('red', lead && h('b', {}, `${lead}: `), text, addition);
}

export const toasts = h('div.toasts', { role: 'status' });

export function toast(text) {
  const element = toasts.appendChild(h('p', {}, text));
  setTimeout(() => element.remove(), TOAST_MS);
}
