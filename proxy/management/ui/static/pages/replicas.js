import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { age, bytes } from '../lib/format.js';
import { feed } from '../lib/live.js';
import { code, heading, name, notice, panel, soft, state, tag } from '../lib/parts.js';
import { column, numberColumn, rateColumn, table } from '../lib/table.js';

const WARNINGS = {
  memory_alarm: 'has used up its memory budget, and blocks its publishers.',
  store_away: 'gets no answer from its store, and blocks its publishers.',
  unreachable: 'does not answer. Its clients and traffic are missing from these figures.',
};

export const replicaWarnings = (replicas) => replicas.filter((r) => WARNINGS[r.state])
  .map((r) => notice('red', 'Replica ', h('b', {}, r.name), ` ${WARNINGS[r.state]}`));

const memory = (r) => r.mem_limit > 0 && h('div.row', {},
  h('meter', { max: r.mem_limit, high: r.mem_limit * 0.8, value: r.mem_used, 'aria-label': 'Memory used' }),
  bytes(r.mem_used), soft(`of ${bytes(r.mem_limit)}`));

export function replicaTable(replicas) {
  return table(replicas, {
    none: 'No replicas.',
    columns: [
      column('Replica', (r) => name(r.name)),
      column('State', (r) => state(r.state)),
      column('Memory', memory),
      numberColumn('Queues', 'queues'),
      numberColumn('Connections', 'connections'),
      rateColumn('Publish', 'publish'),
      rateColumn('Deliver', 'deliver_get'),
      numberColumn('Uptime', 'started_at', age),
    ],
  });
}

function addressTable(replicas) {
  const listener = (l) => h('code.setting', {}, soft(`${l.protocol} `), `${l.ip_address.includes(':') ? `[${l.ip_address}]` : l.ip_address}:${l.port}`);
  return table(replicas, {
    none: 'No replicas.',
    columns: [
      column('Replica', (r) => h('div.row', {}, name(r.name), r.answering && tag('serves this page', 'blue'))),
      column('Version', (r) => r.version),
      column('Peer address', (r) => code(r.peer_address)),
      column('Listeners', (r) => r.listeners?.map(listener)),
    ],
  });
}

export function replicasPage() {
  const replicas = feed(() => get(['replicas']));
  return [
    heading('Replicas'),
    replicas.trouble,
    replicas.view((list) => [replicaWarnings(list), panel('Load', null, replicaTable(list)), panel('Addresses', null, addressTable(list))]),
  ];
}
