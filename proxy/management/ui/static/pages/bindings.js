import { exchangeSegment, post, remove } from '../lib/api.js';
import { ask, confirm } from '../lib/dialog.js';
import * as field from '../lib/fields.js';
import { button, code, exchangeLink, exchangeTitle, panel, queueLink, rowButton, settings, soft } from '../lib/parts.js';
import { actions, column, pagedTable } from '../lib/table.js';

const pathOf = (b) => ['bindings', b.vhost, 'e', exchangeSegment(b.source), b.destination_type[0], b.destination];
const keyOf = (b) => [b.source, b.destination_type, b.destination, b.properties_key];

export const destinationLink = (b) => (b.destination_type === 'queue' ? queueLink : exchangeLink)(b.vhost, b.destination);

function bind(title, vhost, ends) {
  ask({
    title,
    verb: 'Bind',
    fields: { ...ends, key: field.text('Routing key'), extra: field.entries('Arguments', { 'x-match': 'text' }) },
    async act({ key, extra, ...chosen }) {
      await post(pathOf({ vhost, ...chosen }), { routing_key: key, arguments: extra });
      return `Bound ${chosen.destination} to ${chosen.source}.`;
    },
  });
}

function unbind(b) {
  confirm({
    title: `Unbind ${b.destination} from ${b.source}?`,
    text: `The binding with the key "${b.routing_key}" will route no more messages.`,
    verb: 'Unbind',
    async act() {
      // A browser cannot address the key "." unless its dots are escaped once more, which the API undoes.
      await remove([...pathOf(b), b.properties_key.replaceAll('.', '%2E')]);
      return `Unbound ${b.destination}.`;
    },
  });
}

function bindingTable(path, ends, none) {
  return pagedTable(path, {
    none,
    key: keyOf,
    columns: [
      ...ends,
      column('Routing key', (b) => [code(b.routing_key), ' ', settings(b.arguments)], 'routing_key'),
      actions((b) => (b.source ? rowButton('Unbind', `${b.destination} from ${b.source}, key ${b.routing_key}`, () => unbind(b), 'danger') : soft('implied'))),
    ],
  });
}

/** The panel of a queue's bindings. */
export function bindingsTo(vhost, queue) {
  const add = () => bind(`Bind queue ${queue}`, vhost, {
    source: field.required('From exchange'), destination_type: field.fixed('queue'), destination: field.fixed(queue),
  });
  const list = bindingTable(['queues', vhost, queue, 'bindings'], [column('From', (b) => exchangeLink(vhost, b.source), 'source')], 'No bindings.');
  return panel('Bindings', button('Add a binding', add), list.content);
}

/** The panel of an exchange's bindings, and the feed of the page that it shows. */
export function bindingsFrom(vhost, exchange) {
  const add = () => bind(`Bind to exchange ${exchangeTitle(exchange)}`, vhost, {
    source: field.fixed(exchange), destination: field.required('Destination'), destination_type: field.choice('Kind', ['queue', 'exchange']),
  });
  const ends = [column('To', destinationLink, 'destination'), column('Kind', (b) => soft(b.destination_type), 'destination_type')];
  const list = bindingTable(['exchanges', vhost, exchangeSegment(exchange), 'bindings', 'source'], ends, 'No bindings.');
  return { source: list.source, element: panel('Bindings', exchange && button('Add a binding', add), list.content) };
}
