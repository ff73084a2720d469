import { get, post, remove } from '../lib/api.js';
import { trafficCharts } from '../lib/chart.js';
import { confirm } from '../lib/dialog.js';
import * as field from '../lib/fields.js';
import { bytes, count, perSecond, plural, rateOf } from '../lib/format.js';
import { feed } from '../lib/live.js';
import { button, facts, go, heading, name, notice, pair, panel, settings, tiles, trail } from '../lib/parts.js';
import { bindingsTo } from './bindings.js';
import { consumerTable } from './channels.js';
import { messageBrowser } from './messages.js';
import { publish } from './publish.js';
import { deleteQueue, queueFeatures, queueType } from './queues.js';

// The most that the API moves in one request.
const MOVE_BATCH = 1000;

function purge(q) {
  confirm({
    title: `Purge queue ${q.name}?`,
    text: `Every ready message, now ${count(q.messages_ready)}, is lost for good. Those that consumers hold stay.`,
    verb: 'Purge',
    async act() {
      await remove(['queues', q.vhost, q.name, 'contents']);
      return `Purged queue ${q.name}.`;
    },
  });
}

function move(q) {
  confirm({
    title: `Move messages out of ${q.name}?`,
    text: 'They are taken from the head of the queue. Each leaves only once its destination has stored it.',
    verb: 'Move',
    fields: {
      destination: field.text('To queue', { hint: 'Leave empty to send each dead letter back to the queue where it died.' }),
      // A limit also ends the move when messages die again as fast as they go back.
      most: field.number('At most', { required: true, min: 1, value: Math.max(1, q.messages_ready) }),
    },
    async act({ destination, most }, { show, isOpen }) {
      let moved = 0;
      let report;
      do {
        report = await post(['queues', q.vhost, q.name, 'move'], { destination, count: Math.min(MOVE_BATCH, most - moved) }).catch((error) => {
          if (moved) error.message += ` (after ${plural(moved, 'message')} had moved)`;
          throw error;
        });
        moved += report.moved;
        show(notice('blue', `Moved ${count(moved)} so far. Cancel stops after this batch.`));
      } while (report.moved && report.remaining && moved < most && isOpen());
      const summary = `Moved ${plural(moved, 'message')}.`;
      const skipped = Object.entries(report.skipped).map(([reason, n]) => `\n${count(n)} stayed: ${reason}.`);
      if (!skipped.length || !isOpen()) return summary;
      show(notice('amber', summary, skipped));
      return null;
    },
  });
}

function queueActions(q) {
  return [
    button('Publish', () => publish(q.vhost, '', q.name), 'primary'),
    q.type !== 'stream' && [button('Move messages', () => move(q)), button('Purge', () => purge(q), 'danger')],
    button('Delete', () => deleteQueue(q, () => go('queues')), 'danger'),
  ];
}

function figures(q) {
  return tiles({
    [q.type === 'stream' ? 'Retained' : 'Ready']: count(q.messages_ready),
    Unacked: count(q.messages_unacknowledged),
    Size: bytes(q.message_bytes),
    In: perSecond(rateOf(q, 'publish')),
    Out: perSecond(rateOf(q, 'deliver_get')),
    Redelivered: perSecond(rateOf(q, 'redeliver')),
    Consumers: count(q.consumers),
  });
}

function details(q) {
  return facts({
    Type: [queueType(q), queueFeatures(q)],
    Owner: name(q.node),
    Arguments: settings(q.arguments),
    Policy: q.policy,
    'Operator policy': q.operator_policy,
    'From policies': settings(q.effective_policy_definition),
    'Delivery limit': q.delivery_limit,
    Memory: bytes(q.memory),
    'Idle since': q.idle_since && new Date(q.idle_since).toLocaleString(),
  });
}

export function queuePage(vhost, queue) {
  const source = feed(() => get(['queues', vhost, queue]));
  return [
    heading(queue, trail('Queues', 'queues', vhost), source.view(queueActions)),
    source.trouble,
    source.whilePresent(
      source.view(figures),
      trafficCharts(source, (q) => q),
      messageBrowser(vhost, queue),
      pair(panel('Details', null, source.view(details)), bindingsTo(vhost, queue)),
      panel('Consumers', null, source.view((q) => consumerTable(q.consumer_details ?? [], 'Channel')))),
  ];
}
