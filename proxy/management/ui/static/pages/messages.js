// Shows a queue's messages without consuming them.
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, valueText } from '../lib/format.js';
import { feed } from '../lib/live.js';
import { button, code, empty, exchangeLink, facts, padded, pair, panel, queueLink, settings, soft, tag } from '../lib/parts.js';
import { pager } from '../lib/table.js';

const PAGE_SIZE = 10;
const BODY_BYTES = 64 * 1024;
const PREVIEW_LENGTH = 200;
const HEX_ROW = 16;

function hexDump(base64) {
  const data = atob(base64);
  const rows = [];
  for (let at = 0; at < data.length; at += HEX_ROW) {
    const row = data.slice(at, at + HEX_ROW);
    const hex = [...row].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, '0')).join(' ');
    rows.push(`${at.toString(16).padStart(4, '0')}  ${hex.padEnd(HEX_ROW * 3)}${row.replace(/[^ -~]/g, '.')}`);
  }
  return rows.join('\n');
}

function lastDeath(message) {
  const death = message.properties.headers?.['x-death']?.[0];
  return typeof death?.queue === 'string' && typeof death.reason === 'string' && death;
}

function properties(vhost, message) {
  const { headers, ...others } = message.properties;
  const death = lastDeath(message);
  return facts({
    Exchange: exchangeLink(vhost, message.exchange),
    'Routing key': code(message.routing_key),
    'Died in': death && [queueLink(vhost, death.queue), ` (${death.reason})`],
    ...Object.fromEntries(Object.entries(others).map(([key, value]) => [key, code(valueText(value))])),
    Headers: settings(headers),
  });
}

function messageRow(vhost, message, position, key) {
  const isText = message.payload_encoding === 'string';
  const death = lastDeath(message);
  return h('details.message', { 'data-key': key },
    h('summary', {},
      soft(count(position)),
      code(message.routing_key),
      isText ? h('code.soft', {}, message.payload.slice(0, PREVIEW_LENGTH)) : soft('binary'),
      h('span.number', {}, death && tag(death.reason.slice(0, 20), 'red'), message.redelivered && tag('redelivered', 'amber')),
      h('span.number.soft', {}, bytes(message.payload_bytes))),
    pair(properties(vhost, message), padded(
      h('pre', { tabindex: 0, 'aria-label': 'Body' }, isText ? message.payload : hexDump(message.payload)),
      message.payload_bytes > BODY_BYTES && soft(`The first ${bytes(BODY_BYTES)} of ${bytes(message.payload_bytes)}.`))));
}

export function messageBrowser(vhost, queue) {
  let offset = 0;
  let loads = 0;
  // It does not repeat: messages would slip away while they are read, and the queue could never fall idle.
  const source = feed(async () => ({
    first: offset,
    load: ++loads,
    messages: await get(['queues', vhost, queue, 'messages'], { offset, count: PAGE_SIZE, truncate: BODY_BYTES }),
  }), { repeats: false });
  const showFrom = (target) => {
    offset = Math.max(0, target);
    source.refresh();
  };
  const jump = h('input.position', {
    type: 'number', min: 1, placeholder: 'Go to no.', 'aria-label': 'Go to message number',
    onchange: () => jump.reportValidity() && showFrom(jump.value - 1),
  });
  const list = source.view(({ first, load, messages }) => [
    messages.length ? messages.map((message, i) => messageRow(vhost, message, first + i + 1, `${load} ${i}`))
      : empty(first ? 'No more ready messages.' : 'No ready messages.'),
    (first > 0 || messages.length > 0) && pager('Browsing leaves messages in place, and does not mark them as redelivered.', {
      First: first > 0 && (() => showFrom(0)),
      Previous: first > 0 && (() => showFrom(first - PAGE_SIZE)),
      Next: messages.length > 0 && (() => showFrom(first + messages.length)),
    }),
  ]);
  return panel('Messages', [jump, button('Reload', () => source.refresh())], source.trouble, list);
}
