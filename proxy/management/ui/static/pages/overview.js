import { get, inVhost, session } from '../lib/api.js';
import { trafficCharts } from '../lib/chart.js';
import { h } from '../lib/dom.js';
import { count, perSecond, rateOf } from '../lib/format.js';
import { feed } from '../lib/live.js';
import { heading, href, notice, pair, panel, queueLink, tiles } from '../lib/parts.js';
import { column, numberColumn, rateColumn, table } from '../lib/table.js';
import { replicaTable, replicaWarnings } from './replicas.js';

const TOP_QUEUES = 6;
// The charts keep their past while the user is on other pages.
const history = { rates: [], depths: [] };

function totals(overview) {
  const objects = overview.object_totals;
  const linked = (list) => h('a', { href: href(list) }, count(objects[list]));
  return tiles({
    Publish: perSecond(rateOf(overview, 'publish')),
    Deliver: perSecond(rateOf(overview, 'deliver_get')),
    Queued: count(overview.queue_totals.messages),
    Queues: linked('queues'),
    Exchanges: linked('exchanges'),
    Connections: linked('connections'),
    Channels: linked('channels'),
    Consumers: count(objects.consumers),
  });
}

function unroutableWarning(overview) {
  const dropped = rateOf(overview, 'drop_unroutable');
  return dropped > 0 && notice('amber', `Messages that match no binding are being dropped, at ${perSecond(dropped)}.`);
}

function topQueues(title, sort, matters, none, columns) {
  const query = { page: 1, page_size: TOP_QUEUES, sort, sort_reverse: true, columns: 'name,vhost,messages,messages_ready,messages_unacknowledged,consumers,message_stats' };
  const source = feed(() => get(inVhost('queues'), query));
  return panel(title, h('a', { href: `${href('queues')}?${new URLSearchParams({ sort, sort_reverse: true })}` }, 'All queues'), source.trouble,
    source.view(({ items }) => table(items.filter(matters), { none, columns: [column('Queue', (q) => queueLink(q.vhost, q.name)), ...columns] })));
}

export function overviewPage() {
  const overview = feed(() => get(['overview']));
  const replicas = session.is('monitoring') && feed(() => get(['replicas']));
  return [
    heading('Overview', session.vhost && 'Totals and charts cover all your vhosts', overview.view((o) => h('span.soft', {}, `Cluster ${o.cluster_name} · Lepus ${o.product_version}`))),
    overview.trouble,
    replicas && replicas.view(replicaWarnings),
    overview.view((o) => [unroutableWarning(o), totals(o)]),
    trafficCharts(overview, (o) => o.queue_totals, history),
    pair(
      topQueues('Busiest queues', 'message_stats.publish_details.rate', (q) => rateOf(q, 'publish') > 0, 'Nothing is being published.',
        [rateColumn('In', 'publish'), rateColumn('Out', 'deliver_get'), numberColumn('Consumers', 'consumers')]),
      topQueues('Deepest queues', 'messages', (q) => q.messages > 0, 'Every queue is empty.',
        [numberColumn('Ready', 'messages_ready'), numberColumn('Unacked', 'messages_unacknowledged'), numberColumn('Consumers', 'consumers')])),
    replicas && panel('Replicas', null, replicas.trouble, replicas.view((list) => replicaTable(list))),
  ];
}
