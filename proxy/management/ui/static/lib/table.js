// Tables, and lists that the server filters, sorts and cuts into pages.
import { get, session } from './api.js';
import { h } from './dom.js';
import { count, perSecond, rateOf } from './format.js';
import { feed } from './live.js';
import { empty, name } from './parts.js';

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 150;

// A column is {title, cell(item), sort: the API's field, numeric}.
export const column = (title, cell, sort) => ({ title, cell, sort });
export const actions = (cell) => ({ title: h('span.unseen', {}, 'Actions'), cell, numeric: true });
export const vhostColumn = () => !session.vhost && column('Vhost', (item) => name(item.vhost), 'vhost');

export function numberColumn(title, sort, format = count, read = (item) => item[sort]) {
  return { title, sort, numeric: true, cell: (item) => h('span', { class: !read(item) && 'zero' }, format(read(item) ?? 0)) };
}

export const rateColumn = (title, counter) => numberColumn(title, `message_stats.${counter}_details.rate`, perSecond, (item) => rateOf(item, counter));

const defaultKey = (item) => [item.vhost, item.name];

function headerCell({ title, sort, numeric }, order) {
  const sorts = order && sort;
  const direction = sorts && order.sort === sort && (order.reverse ? 'descending' : 'ascending');
  return h('th', { scope: 'col', class: numeric && 'number', 'aria-sort': direction },
    sorts ? h('button', { type: 'button', onclick: () => order.by(sort, numeric) }, title) : title);
}

/** key(item) tells rows apart, and none is the text for no items. */
export function table(items, { columns, key = defaultKey, none, order }) {
  if (!items.length) return empty(none);
  const shown = columns.filter(Boolean);
  const row = (item) => h('tr', { 'data-key': JSON.stringify(key(item)) }, shown.map((c) => h('td', { class: c.numeric && 'number' }, c.cell(item))));
  return h('div.scroll', {}, h('table', {},
    h('thead', {}, h('tr', {}, shown.map((c) => headerCell(c, order)))),
    h('tbody', {}, items.map(row))));
}

/** steps maps a label to its action, or to false. A button that is off keeps the focus. */
export function pager(summary, steps) {
  return h('div.pager', {}, h('span', {}, summary), Object.entries(steps).map(([label, onclick]) =>
    h('button.quiet', { type: 'button', onclick, 'aria-disabled': !onclick && 'true' }, label)));
}

function pageControls(result, turnTo) {
  const { page, page_count: last, filtered_count: matching, total_count: total } = result;
  const before = (page - 1) * result.page_size;
  const summary = `${count(before + 1)}–${count(before + result.item_count)} of ${count(matching)}${matching < total ? ` that match, among ${count(total)}` : ''}`;
  const step = (target) => target >= 1 && target <= last && target !== page && (() => turnTo(target));
  return pager(summary, last > 1 ? { First: step(1), Previous: step(page - 1), Next: step(page + 1), Last: step(last) } : {});
}

async function loadPage(path, query, fields) {
  try {
    return await get(path, { page: 1, page_size: PAGE_SIZE, ...Object.fromEntries(query), ...(fields && { columns: fields.join() }) });
  } catch (error) {
    if (error.kind !== 'page_out_of_range') throw error;
    query.delete('page');
    return loadPage(path, query, fields);
  }
}

/**
 * A live table of one page of the list at path. Besides table's options, fields limits
 * what is fetched, and enrich(item) may add to each item.
 */
export function pagedTable(path, options, query = new URLSearchParams(), changed = () => {}) {
  const source = feed(async () => {
    const result = await loadPage(path, query, options.fields);
    if (options.enrich) await Promise.all(result.items.map(options.enrich));
    return result;
  });
  const change = (values) => {
    for (const [parameter, value] of Object.entries({ page: '', ...values })) {
      if (value) query.set(parameter, value);
      else query.delete(parameter);
    }
    changed();
    source.refresh();
  };
  const view = source.view((result) => {
    const [sort, reverse] = [query.get('sort'), query.has('sort_reverse')];
    const by = (field, numeric) => change({ sort: field, sort_reverse: field === sort ? !reverse : numeric });
    return [
      table(result.items, { ...options, order: { sort, reverse, by }, none: result.total_count ? 'Nothing matches the filter.' : options.none }),
      (result.page_count > 1 || (options.counted && result.item_count > 0)) && pageControls(result, (page) => change({ page })),
    ];
  });
  return { source, change, content: [source.trouble, view] };
}

/** A page's main list. Its filter, order and page are in the address, so that they can be shared and come back to. */
export function mainList(path, options) {
  const [address, search] = location.hash.split('?');
  const query = new URLSearchParams(search);
  const list = pagedTable(path, { counted: true, ...options }, query, () => history.replaceState(null, '', query.size ? `${address}?${query}` : address));
  let typing;
  const apply = () => text.isConnected && list.change({ name: text.value, use_regex: regex.checked });
  const text = h('input', {
    type: 'search', 'aria-label': 'Filter by name', placeholder: 'Filter by name  ( / )', value: query.get('name'),
    oninput: () => {
      clearTimeout(typing);
      typing = setTimeout(apply, TYPING_PAUSE_MS);
    },
  });
  const regex = h('input', { type: 'checkbox', checked: query.has('use_regex'), onchange: apply });
  return h('section.panel', {}, h('header.filter', {}, text, h('label.check.soft', {}, regex, 'Regular expression')), list.content);
}
