import { get, remove, session, utf8Bytes } from '../lib/api.js';
import { confirm } from '../lib/dialog.js';
import * as field from '../lib/fields.js';
import { age, bytes, count, plural } from '../lib/format.js';
import { feed } from '../lib/live.js';
import { button, facts, go, heading, link, name, pair, panel, rowButton, settings, state, tag, tiles, trail } from '../lib/parts.js';
import { actions, column, mainList, numberColumn, pagedTable, vhostColumn } from '../lib/table.js';
import { channelColumns, clientsPath } from './channels.js';

const byteRate = (n) => `${bytes(n)}/s`;
const trafficColumn = (title, counter) => numberColumn(title, `${counter}_details.rate`, byteRate, (c) => c[`${counter}_details`].rate);
const mayClose = (c) => session.is('administrator') || c.user === session.user.name;

function closeConnection(c, then) {
  confirm({
    title: `Close connection ${c.user_provided_name ?? c.name}?`,
    text: `It belongs to ${c.user} and has ${plural(c.channels, 'channel')}. Its unacked messages are requeued, and its exclusive queues deleted.`,
    verb: 'Close connection',
    fields: { reason: field.text('Reason', { hint: 'The client is told this.' }) },
    async act({ reason }) {
      await remove(['connections', c.name], { headers: { 'X-Reason': utf8Bytes(reason) } });
      then?.();
      return 'Closed the connection.';
    },
  });
}

export function connectionsPage() {
  return [
    heading('Connections'),
    mainList(clientsPath('connections'), {
      none: 'No client is connected.',
      columns: [
        column('Name', (c) => link(c.name, 'connections', c.name), 'name'),
        column('Client', (c) => name(c.user_provided_name ?? ''), 'user_provided_name'),
        vhostColumn(),
        column('User', (c) => name(c.user), 'user'),
        column('State', (c) => [state(c.state), ' ', c.ssl && tag('TLS', 'blue')], 'state'),
        numberColumn('Channels', 'channels'),
        trafficColumn('In', 'recv_oct'),
        trafficColumn('Out', 'send_oct'),
        column('Replica', (c) => name(c.node), 'node'),
        actions((c) => mayClose(c) && rowButton('Close', c.name, () => closeConnection(c), 'danger')),
      ],
    }),
  ];
}

function summary(c) {
  const { capabilities, ...client } = c.client_properties ?? {};
  return [
    tiles({
      Channels: count(c.channels), In: byteRate(c.recv_oct_details.rate), Out: byteRate(c.send_oct_details.rate),
      Received: bytes(c.recv_oct), Sent: bytes(c.send_oct), 'Open for': age(c.connected_at),
    }),
    pair(
      panel('Details', null, facts({
        State: state(c.state), Vhost: name(c.vhost), User: `${c.user} (${c.auth_mechanism})`, Replica: c.node,
        Heartbeat: c.timeout ? `${c.timeout} s` : 'Off', 'Largest frame': bytes(c.frame_max), 'Most channels': count(c.channel_max),
        TLS: c.ssl ? `${c.ssl_protocol}, ${c.ssl_cipher}` : 'No', Certificate: c.peer_cert_subject, Issuer: c.peer_cert_issuer, Valid: c.peer_cert_validity,
      })),
      panel('Client', null, facts({ Name: c.user_provided_name, Properties: settings(client), Capabilities: settings(capabilities) }))),
  ];
}

export function connectionPage(connection) {
  const source = feed(() => get(['connections', connection]));
  const channels = pagedTable(['connections', connection, 'channels'], {
    none: 'No channels.',
    columns: [column('Channel', (ch) => link(String(ch.number), 'channels', ch.name), 'number'), ...channelColumns()],
  });
  return [
    heading(connection, trail('Connections', 'connections'),
      source.view((c) => mayClose(c) && button('Close', () => closeConnection(c, () => go('connections')), 'danger'))),
    source.trouble,
    source.whilePresent(source.view(summary), panel('Channels', null, channels.content)),
  ];
}
