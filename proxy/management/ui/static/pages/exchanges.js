import { exchangeSegment, get, inVhost, put, remove } from '../lib/api.js';
import { ask, confirm } from '../lib/dialog.js';
import * as field from '../lib/fields.js';
import { count, plural } from '../lib/format.js';
import { feed } from '../lib/live.js';
import { button, exchangeLink, exchangeTitle, facts, go, heading, name, pair, panel, rowButton, settings, tag, tags, trail } from '../lib/parts.js';
import { actions, column, mainList, vhostColumn } from '../lib/table.js';
import { bindingsFrom } from './bindings.js';
import { publish } from './publish.js';
import { routePanels } from './routes.js';

const DELAYED = 'x-delayed-message';

const pathOf = (e) => ['exchanges', e.vhost, exchangeSegment(e.name)];
const isBuiltIn = (e) => e.name === '' || e.name.startsWith('amq.');
const features = (e) => tags([!e.durable && 'transient', e.auto_delete && 'auto-delete', e.internal && 'internal']);

function declareExchange(types) {
  ask({
    title: 'Declare an exchange',
    verb: 'Declare',
    fields: {
      exchange: field.required('Name'),
      vhost: field.vhost(),
      type: field.choice('Type', types, 'direct', `${DELAYED} needs the argument x-delayed-type, such as topic.`),
      durable: field.check('Durable', true),
      auto_delete: field.check('Delete when its last binding goes'),
      internal: field.check('Internal: only other exchanges may route to it'),
      arguments: field.entries('Arguments', { 'alternate-exchange': 'text', 'x-delayed-type': 'text', 'hash-header': 'text', 'hash-property': 'text' }),
    },
    async act({ exchange, vhost, ...declaration }) {
      await put(['exchanges', vhost, exchange], declaration);
      go('exchanges', vhost, exchange);
      return `Declared exchange ${exchange}.`;
    },
  });
}

function deleteExchange(e, then) {
  confirm({
    title: `Delete exchange ${e.name}?`,
    text: `It is in vhost ${e.vhost}. Its bindings go with it${e.messages_delayed ? `, and so do ${plural(e.messages_delayed, 'delayed message')}` : ''}.`,
    verb: 'Delete',
    async act() {
      await remove(pathOf(e));
      then?.();
      return `Deleted exchange ${e.name}.`;
    },
  });
}

// A list does not have the count. Without it the row is still worth showing.
async function addPending(e) {
  if (e.type === DELAYED) Object.assign(e, await get(pathOf(e), { columns: 'messages_delayed' }).catch(() => ({})));
}

export function exchangesPage() {
  const types = feed(() => get(['overview'], { columns: 'exchange_types' }), { repeats: false });
  return [
    heading('Exchanges', null, types.view((o) => button('Declare an exchange', () => declareExchange(o.exchange_types.map((type) => type.name)), 'primary'))),
    mainList(inVhost('exchanges'), {
      none: 'No exchanges.',
      enrich: addPending,
      columns: [
        column('Name', (e) => exchangeLink(e.vhost, e.name), 'name'),
        vhostColumn(),
        column('Type', (e) => [tag(e.type, 'blue'), features(e)], 'type'),
        column('Arguments', (e) => settings(e.arguments)),
        column('Policy', (e) => e.policy && name(e.policy), 'policy'),
        { title: 'Pending', numeric: true, cell: (e) => e.messages_delayed !== undefined && count(e.messages_delayed) },
        actions((e) => !isBuiltIn(e) && rowButton('Delete', e.name, () => deleteExchange(e), 'danger')),
      ],
    }),
  ];
}

function details(e) {
  return facts({
    Type: [tag(e.type, 'blue'), features(e)],
    Durable: e.durable ? 'Yes' : 'No',
    Pending: e.messages_delayed !== undefined && plural(e.messages_delayed, 'delayed message'),
    Arguments: settings(e.arguments),
    Policy: e.policy,
  });
}

export function exchangePage(vhost, segment) {
  const exchange = segment === exchangeSegment('') ? '' : segment;
  const source = feed(() => get(['exchanges', vhost, segment]));
  const bindings = bindingsFrom(vhost, exchange);
  const { probe, picture } = routePanels(vhost, exchange, bindings.source);
  return [
    heading(exchangeTitle(exchange), trail('Exchanges', 'exchanges', vhost), source.view((e) => [
      !e.internal && button('Publish', () => publish(vhost, exchange), 'primary'),
      !isBuiltIn(e) && button('Delete', () => deleteExchange(e, () => go('exchanges')), 'danger'),
    ])),
    source.trouble,
    source.whilePresent(pair(probe, panel('Details', null, source.view(details))), picture, bindings.element),
  ];
}
