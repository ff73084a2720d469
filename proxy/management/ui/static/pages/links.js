// Bridges to Pulsar topics, and shovels between brokers.
import { inVhost, post, put, refuseExisting, remove, session } from '../lib/api.js';
import { ask, confirm } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import * as field from '../lib/fields.js';
import { count } from '../lib/format.js';
import { button, code, exchangeLink, heading, name, panel, queueLink, rowButton, soft, state } from '../lib/parts.js';
import { actions, column, numberColumn, pagedTable, vhostColumn } from '../lib/table.js';

const end = (kind, ...content) => h('div.end', {}, soft(kind), content);
const topicEnd = (b) => end('topic', code(b.topic.replace(/^persistent:\/\//, '')));

function shovelEnd(shovel, side) {
  const [queue, exchange, key] = ['queue', 'exchange', 'exchange_key'].map((part) => shovel[`${side}_${part}`]);
  return [
    queue && end('queue', name(queue)),
    exchange !== undefined && end('exchange', code(exchange), key && code(key)),
    h('code.soft', {}, shovel[`${side}_uri`]),
  ];
}

const BRIDGES = {
  title: 'Bridges', noun: 'bridge', path: 'bridges', component: 'pulsar-bridge', editors: 'administrator',
  none: 'No bridges. A bridge carries messages between Lepus and an ordinary Pulsar topic.',
  from: (b) => (b.direction === 'out' ? end('queue', queueLink(b.vhost, b.queue)) : topicEnd(b)),
  to: (b) => (b.direction === 'out' ? topicEnd(b) : end('exchange', exchangeLink(b.vhost, b.exchange ?? ''))),
  restart: (b) => post(['bridges', b.vhost, b.name, 'restart']),
  fields: () => ({
    direction: field.choice('Direction', [['out', 'Out: from a queue to the topic'], ['in', 'In: from the topic to an exchange']]),
    topic: field.required('Topic', { placeholder: 'persistent://tenant/namespace/topic' }),
    local: field.required('Queue or exchange', { hint: 'The queue of an out bridge is made if it is absent.' }),
  }),
  value: ({ direction, topic, local }) => ({ direction, topic, [direction === 'out' ? 'queue' : 'exchange']: local }),
  settings: { prefetch: 'number', confirm: 'text', batching: 'text', 'routing-key': 'text', subscription: 'text', start: 'text', unroutable: 'text' },
};

const SHOVELS = {
  title: 'Shovels', noun: 'shovel', path: 'shovels', component: 'shovel', editors: 'policymaker',
  none: 'No shovels. A shovel moves messages from a queue to another, here or on another broker.',
  from: (s) => shovelEnd(s, 'src'),
  to: (s) => shovelEnd(s, 'dest'),
  restart: (s) => remove(['shovels', 'vhost', s.vhost, s.name, 'restart']),
  fields: () => ({
    'src-uri': field.text('Source URI', { hint: 'Leave empty for this vhost.' }),
    'src-queue': field.text('Source queue', { hint: 'Or set src-exchange below.' }),
    'dest-uri': field.text('Destination URI', { hint: 'Leave empty for this vhost.' }),
    'dest-queue': field.text('Destination queue', { hint: 'Or set dest-exchange below.' }),
  }),
  value(typed, vhost) {
    const here = `amqp:///${encodeURIComponent(vhost)}`;
    return { 'src-uri': here, 'dest-uri': here, ...Object.fromEntries(Object.entries(typed).filter(([, value]) => value)) };
  },
  settings: {
    'src-exchange': 'text', 'src-exchange-key': 'text', 'src-prefetch-count': 'number', 'src-delete-after': 'text',
    'dest-exchange': 'text', 'dest-exchange-key': 'text', 'dest-add-forward-headers': 'boolean', 'ack-mode': 'text', 'reconnect-delay': 'number',
  },
};

function addLink(kind) {
  ask({
    title: `Add a ${kind.noun}`,
    verb: 'Add',
    fields: { link: field.required('Name'), vhost: field.vhost(), ...kind.fields(), extra: field.entries('Settings', kind.settings) },
    async act({ link, vhost, extra, ...typed }) {
      const path = ['parameters', kind.component, vhost, link];
      await refuseExisting(path);
      await put(path, { value: { ...kind.value(typed, vhost), ...extra } });
      return `Added ${kind.noun} ${link}.`;
    },
  });
}

function linkActions(kind, link) {
  const asking = (verb, done, text, change) => rowButton(verb, link.name, () => confirm({
    title: `${verb} ${kind.noun} ${link.name}?`, text, verb, act: () => change().then(() => `${done} ${kind.noun} ${link.name}.`),
  }), verb === 'Delete' && 'danger');
  return [
    asking('Restart', 'Restarted', 'Messages that are on their way may arrive twice.', () => kind.restart(link)),
    asking('Delete', 'Deleted', 'It stops moving messages.', () => remove(['parameters', kind.component, link.vhost, link.name])),
  ];
}

function condition(link) {
  return [
    state(link.blocked_status === 'blocked' ? 'blocked' : link.state),
    link.reason && h('p.reason', {}, link.reason),
    link.looped > 0 && h('p.reason', {}, `${count(link.looped)} stopped in a loop`),
    link.unrouted > 0 && h('p.reason', {}, `${count(link.unrouted)} matched no queue`),
  ];
}

function linkPanel(kind) {
  const mayEdit = session.is(kind.editors);
  const list = pagedTable(inVhost(kind.path), {
    none: kind.none,
    columns: [
      column('Name', (link) => name(link.name), 'name'),
      vhostColumn(),
      column('From', kind.from),
      column('To', kind.to),
      column('State', condition, 'state'),
      numberColumn('Moved', 'forwarded'),
      numberColumn('Pending', 'pending'),
      column('Replica', (link) => name(link.node), 'node'),
      mayEdit && actions((link) => linkActions(kind, link)),
    ],
  });
  return panel(kind.title, mayEdit && button(`Add a ${kind.noun}`, () => addLink(kind)), list.content);
}

export const linksPage = () => [heading('Bridges and shovels'), [BRIDGES, SHOVELS].map(linkPanel)];
