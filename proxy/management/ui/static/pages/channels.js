import { get, session } from '../lib/api.js';
import { count, perSecond, rateOf } from '../lib/format.js';
import { feed } from '../lib/live.js';
import { facts, heading, link, name, panel, queueLink, settings, state, tags, tiles, trail } from '../lib/parts.js';
import { column, mainList, numberColumn, pager, rateColumn, table, vhostColumn } from '../lib/table.js';

const MOST_CONSUMERS = 200;

export const clientsPath = (resource) => (session.vhost ? ['vhosts', session.vhost, resource] : [resource]);

const modes = (ch) => tags([ch.confirm && 'confirm', ch.transactional && 'tx']);
const prefetch = (n) => (n ? count(n) : 'none');

export const channelColumns = () => [
  column('Mode', modes),
  numberColumn('Consumers', 'consumer_count'),
  numberColumn('Prefetch', 'prefetch_count', prefetch),
  numberColumn('Unacked', 'messages_unacknowledged'),
  numberColumn('Unconfirmed', 'messages_unconfirmed'),
  rateColumn('Publish', 'publish'),
  rateColumn('Deliver', 'deliver_get'),
];

const CONSUMER_ENDS = {
  Channel: (c) => link(c.channel_details.name, 'channels', c.channel_details.name),
  Queue: (c) => queueLink(c.queue.vhost, c.queue.name),
};

/** end is the side of a consumer that the page is not about: 'Channel' or 'Queue'. */
export function consumerTable(consumers, end) {
  return [
    table(consumers.slice(0, MOST_CONSUMERS), {
      none: 'No consumers.',
      key: (c) => [c.channel_details.name, c.consumer_tag],
      columns: [
        column('Tag', (c) => name(c.consumer_tag)),
        column(end, CONSUMER_ENDS[end]),
        column('State', (c) => state(c.activity_status)),
        column('Mode', (c) => [tags([c.ack_required ? 'manual ack' : 'no ack', c.exclusive && 'exclusive']), settings(c.arguments)]),
        numberColumn('Prefetch', 'prefetch_count', prefetch),
      ],
    }),
    consumers.length > MOST_CONSUMERS && pager(`The first ${MOST_CONSUMERS} of ${count(consumers.length)}`, {}),
  ];
}

export function channelsPage() {
  return [
    heading('Channels'),
    mainList(clientsPath('channels'), {
      none: 'No channel is open.',
      columns: [column('Name', (ch) => link(ch.name, 'channels', ch.name), 'name'), vhostColumn(), column('User', (ch) => name(ch.user), 'user'), ...channelColumns()],
    }),
  ];
}

function summary(ch) {
  const rate = (counter) => perSecond(rateOf(ch, counter));
  const connection = ch.connection_details.name;
  return [
    tiles({
      Publish: rate('publish'), Confirm: rate('confirm'), Deliver: rate('deliver_get'), Ack: rate('ack'),
      Unacked: count(ch.messages_unacknowledged), Unconfirmed: count(ch.messages_unconfirmed),
    }),
    panel('Details', null, facts({
      Connection: link(connection, 'connections', connection), Vhost: name(ch.vhost), User: ch.user, Replica: ch.node,
      Mode: (ch.confirm || ch.transactional) && modes(ch), Prefetch: prefetch(ch.prefetch_count), 'Global prefetch': prefetch(ch.global_prefetch_count),
      Uncommitted: ch.transactional && `${count(ch.messages_uncommitted)} messages, ${count(ch.acks_uncommitted)} acks`,
      Unroutable: `${count(ch.message_stats.drop_unroutable)} dropped, ${count(ch.message_stats.return_unroutable)} returned`,
    })),
    panel('Consumers', null, consumerTable(ch.consumer_details ?? [], 'Queue')),
  ];
}

export function channelPage(channel) {
  const source = feed(() => get(['channels', channel]));
  return [heading(channel, trail('Channels', 'channels')), source.trouble, source.view(summary)];
}
