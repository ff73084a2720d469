// The picture of an exchange's bindings, and the probe that lights a way through it.
import { exchangeSegment, get, post } from '../lib/api.js';
import { form, submitButton } from '../lib/dialog.js';
import { h, visible } from '../lib/dom.js';
import * as field from '../lib/fields.js';
import { count, plural, valueText } from '../lib/format.js';
import { feed } from '../lib/live.js';
import { empty, exchangeLink, exchangeTitle, notice, padded, panel, queueLink } from '../lib/parts.js';
import { destinationLink } from './bindings.js';
import { HEADERS } from './publish.js';

const ROW_HEIGHT = 38;
const FAN_WIDTH = 72;
const MOST_SOURCES = 50;
const MOST_REACHED_LINKS = 100;

function bindingLabel(b) {
  const conditions = Object.entries(b.arguments ?? {}).map(([key, value]) => `${key}=${valueText(value)}`);
  return [b.routing_key, ...conditions].filter(Boolean).join(' ');
}

/** One end for each neighbour, since the probe tells which queues are reached, not by which binding. */
function ends(bindings, neighbour, describe) {
  return [...Map.groupBy(bindings, neighbour).values()].map((group) => ({
    label: group.map(bindingLabel).filter(Boolean).join(', '), ...describe(group[0]),
  }));
}

function fan(list, leftward) {
  const height = list.length * ROW_HEIGHT;
  const [from, to] = leftward ? [FAN_WIDTH, 0] : [0, FAN_WIDTH];
  return h('svg', { width: FAN_WIDTH, height, 'aria-hidden': 'true' }, list.map(({ look }, i) => {
    const y = (i + 0.5) * ROW_HEIGHT;
    return h('path', { class: look, d: `M${from} ${height / 2}C${FAN_WIDTH / 2} ${height / 2} ${FAN_WIDTH / 2} ${y} ${to} ${y}` });
  }));
}

function rows(list, leftward) {
  return h('ul', { class: leftward && 'sources', 'aria-label': leftward ? 'Sources' : 'Destinations' }, list.map(({ link, kind, label, look }) => {
    link.classList.add('node', kind);
    const parts = [h('span.wire'), label && h('code', { title: visible(label) }, label), h('span.wire'), link];
    return h('li', { class: look }, leftward ? parts.reverse() : parts);
  }));
}

function picture(vhost, exchange, { incoming, alternate }, outgoing, reached) {
  const sources = ends(incoming.items, (b) => b.source, (b) => ({ link: exchangeLink(vhost, b.source), kind: 'exchange' }));
  const destinations = ends(outgoing.items, (b) => `${b.destination_type} ${b.destination}`, (b) => ({
    link: destinationLink(b), kind: b.destination_type, look: b.destination_type === 'queue' && reached.has(b.destination) && 'reached',
  }));
  if (alternate) destinations.push({ link: exchangeLink(vhost, alternate), kind: 'exchange', label: 'if nothing matches', look: 'alternate' });
  if (!sources.length && !destinations.length) return empty('Nothing is bound to this exchange.');
  const partial = (page, what) => page.page_count > 1 && padded(h('p.soft', {}, `Showing ${count(page.item_count)} of ${count(page.total_count)} ${what}.`));
  return [
    h('div.scroll', {}, h('div.routes', {},
      sources.length > 0 && [rows(sources, true), fan(sources, true)],
      h('span.node.exchange.centre', {}, exchangeTitle(exchange)),
      destinations.length > 0 && [fan(destinations), rows(destinations)])),
    partial(incoming, 'bindings that lead here'),
    partial(outgoing, 'bindings: the page that the table below is on'),
  ];
}

function verdict(vhost, { queues, delayed_by: delays }) {
  if (!queues.length && !delays.length) return notice('amber', 'It would reach no queue.');
  const listed = (names, link) => [names.slice(0, MOST_REACHED_LINKS).map((name, i) => [i > 0 && ', ', link(vhost, name)]), names.length > MOST_REACHED_LINKS && ' and more'];
  return [
    queues.length > 0 && notice('teal', `It would reach ${plural(queues.length, 'queue')}: `, listed(queues, queueLink)),
    delays.length > 0 && notice('blue', 'It would first wait in ', listed(delays, exchangeLink)),
  ];
}

async function surroundings(vhost, exchange) {
  const path = ['exchanges', vhost, exchangeSegment(exchange)];
  const [incoming, e] = await Promise.all([get([...path, 'bindings', 'destination'], { page: 1, page_size: MOST_SOURCES }), get(path)]);
  const policy = e.policy && (await get(['policies', vhost])).find((p) => p.name === e.policy);
  return { incoming, alternate: e.arguments?.['alternate-exchange'] ?? policy?.definition?.['alternate-exchange'] };
}

/** The panels of the picture and of the probe. outgoing is the feed of a page of the exchange's bindings. */
export function routePanels(vhost, exchange, outgoing) {
  let reached = new Set();
  const around = feed(() => surroundings(vhost, exchange));
  outgoing.each(() => around.redraw());
  const probe = form({
    fields: { key: field.text('Routing key'), headers: field.entries('Headers', HEADERS) },
    buttons: h('div.row', {}, submitButton('Probe'), h('span.soft', {}, 'Nothing is published.')),
    async act({ key, headers }, show) {
      const found = await post(['exchanges', vhost, exchangeSegment(exchange), 'route'], { routing_key: key, properties: { headers } });
      reached = new Set(found.queues);
      around.redraw();
      show(verdict(vhost, found));
    },
  });
  probe.className = 'padded';
  return {
    probe: panel('Where would this key go?', null, probe),
    picture: panel('Routes', null, around.trouble, around.view((data) => outgoing.data && picture(vhost, exchange, data, outgoing.data, reached))),
  };
}
