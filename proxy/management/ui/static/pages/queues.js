import { inVhost, put, remove } from '../lib/api.js';
import { ask, confirm } from '../lib/dialog.js';
import * as field from '../lib/fields.js';
import { plural } from '../lib/format.js';
import { button, go, heading, name, queueLink, rowButton, tag, tags } from '../lib/parts.js';
import { actions, column, mainList, numberColumn, rateColumn, vhostColumn } from '../lib/table.js';

export const QUEUE_TYPES = ['classic', 'quorum', 'stream'];

/** What a policy, or with "x-" in front an argument, can set on a queue. */
export const QUEUE_SETTINGS = {
  'message-ttl': 'number', expires: 'number', 'max-length': 'number', 'max-length-bytes': 'number', overflow: 'text',
  'dead-letter-exchange': 'text', 'dead-letter-routing-key': 'text', 'dead-letter-strategy': 'text',
  'delivery-limit': 'number', 'consumer-timeout': 'number', 'max-age': 'text',
};

const ARGUMENTS = {
  ...Object.fromEntries(Object.entries(QUEUE_SETTINGS).map(([key, type]) => [`x-${key}`, type])),
  'x-max-priority': 'number', 'x-single-active-consumer': 'boolean',
};

export const queueType = (q) => tag(q.type, { quorum: 'blue', stream: 'teal' }[q.type]);

export function queueFeatures(q) {
  const has = (key) => q.arguments?.[`x-${key}`] !== undefined || q.effective_policy_definition?.[key] !== undefined;
  return tags([
    !q.durable && 'transient', q.exclusive && 'exclusive', q.auto_delete && 'auto-delete', has('message-ttl') && 'TTL',
    has('dead-letter-exchange') && 'DLX', (has('max-length') || has('max-length-bytes')) && 'limit', has('max-priority') && 'priority',
  ]);
}

function declareQueue() {
  ask({
    title: 'Declare a queue',
    verb: 'Declare',
    fields: {
      queue: field.required('Name'),
      vhost: field.vhost(),
      type: field.choice('Type', [['', "The vhost's default"], ...QUEUE_TYPES]),
      durable: field.check('Durable', true),
      autoDelete: field.check('Delete when its last consumer leaves'),
      extra: field.entries('Arguments', ARGUMENTS),
    },
    async act({ queue, vhost, type, durable, autoDelete, extra }) {
      await put(['queues', vhost, queue], { durable, auto_delete: autoDelete, arguments: { ...(type && { 'x-queue-type': type }), ...extra } });
      go('queues', vhost, queue);
      return `Declared queue ${queue}.`;
    },
  });
}

export function deleteQueue(q, then) {
  confirm({
    title: `Delete queue ${q.name}?`,
    text: `It is in vhost ${q.vhost}, with ${plural(q.messages, 'message')} and ${plural(q.consumers, 'consumer')}. Its messages and bindings are lost for good.`,
    verb: 'Delete',
    async act() {
      await remove(['queues', q.vhost, q.name]);
      then?.();
      return `Deleted queue ${q.name}.`;
    },
  });
}

export function queuesPage() {
  return [
    heading('Queues', null, button('Declare a queue', declareQueue, 'primary')),
    mainList(inVhost('queues'), {
      none: 'No queues yet.',
      columns: [
        column('Name', (q) => queueLink(q.vhost, q.name), 'name'),
        vhostColumn(),
        column('Type', (q) => [queueType(q), queueFeatures(q)], 'type'),
        numberColumn('Ready', 'messages_ready'),
        numberColumn('Unacked', 'messages_unacknowledged'),
        rateColumn('In', 'publish'),
        rateColumn('Out', 'deliver_get'),
        numberColumn('Consumers', 'consumers'),
        column('Owner', (q) => name(q.node), 'node'),
        actions((q) => rowButton('Delete', q.name, () => deleteQueue(q), 'danger')),
      ],
    }),
  ];
}
