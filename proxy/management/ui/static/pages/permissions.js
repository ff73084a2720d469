// The panels that the page of a user and that of a vhost share. An owner is {user} or {vhost}.
import { get, put, remove } from '../lib/api.js';
import { ask, confirm } from '../lib/dialog.js';
import * as field from '../lib/fields.js';
import { count } from '../lib/format.js';
import { feed } from '../lib/live.js';
import { button, code, facts, link, name, panel, rowButton, soft } from '../lib/parts.js';
import { actions, column, pagedTable } from '../lib/table.js';

const RESOURCES = { title: 'Permissions', noun: 'permissions', path: 'permissions', rights: ['Configure', 'Write', 'Read'], subject: 'names of queues and exchanges' };
const TOPICS = { title: 'Topic permissions', noun: 'topic permissions', path: 'topic-permissions', rights: ['Write', 'Read'], subject: 'routing keys', perExchange: true };

/** known has the parts that are not asked for, and the present rights if there are any. */
function setPermissions(kind, known) {
  const given = (key, otherwise) => (known[key] === undefined ? otherwise() : field.fixed(known[key]));
  const rights = kind.rights.map((label) => [label.toLowerCase(), field.text(label, { value: known[label.toLowerCase()] ?? '.*' })]);
  ask({
    title: `Set ${kind.noun}${known.user ? ` of ${known.user}` : ''}${known.vhost ? ` in ${known.vhost}` : ''}`,
    text: `Each is a regular expression for ${kind.subject}: .* allows all, and ^$ none.`,
    verb: 'Save',
    fields: {
      user: given('user', () => field.required('User')),
      vhost: given('vhost', field.vhost),
      ...(kind.perExchange && { exchange: given('exchange', () => field.required('Exchange', { value: 'amq.topic' })) }),
      ...Object.fromEntries(rights),
    },
    async act({ user, vhost, ...body }) {
      await put([kind.path, vhost, user], body);
      return `Saved the ${kind.noun}.`;
    },
  });
}

function clearPermissions(kind, p) {
  confirm({
    title: `Clear the ${kind.noun} of ${p.user} in ${p.vhost}?`,
    text: kind.perExchange ? `The user may then use any routing key on ${p.exchange}.` : 'The user can then no longer use the vhost.',
    verb: 'Clear',
    async act() {
      await remove([kind.path, p.vhost, p.user, ...(kind.perExchange ? [p.exchange] : [])]);
      return `Cleared the ${kind.noun}.`;
    },
  });
}

function permissionPanel(kind, owner, none) {
  const [other, title] = owner.user ? ['vhost', 'Vhost'] : ['user', 'User'];
  const subject = (p) => `${kind.noun}: ${p[other]}${kind.perExchange ? `, ${p.exchange}` : ''}`;
  const list = pagedTable([owner.user ? 'users' : 'vhosts', owner.user ?? owner.vhost, kind.path], {
    none,
    key: (p) => [p.user, p.vhost, p.exchange],
    columns: [
      column(title, (p) => link(p[other], `${other}s`, p[other]), other),
      kind.perExchange && column('Exchange', (p) => name(p.exchange), 'exchange'),
      ...kind.rights.map((label) => column(label, (p) => code(p[label.toLowerCase()]))),
      actions((p) => [
        rowButton('Edit', subject(p), () => setPermissions(kind, p)),
        rowButton('Clear', subject(p), () => clearPermissions(kind, p), 'danger'),
      ]),
    ],
  });
  return panel(kind.title, button(`Set ${kind.noun}`, () => setPermissions(kind, owner)), list.content);
}

export const permissionPanels = (owner) => [
  permissionPanel(RESOURCES, owner, owner.user ? 'This user cannot use any vhost.' : 'No user can use this vhost.'),
  permissionPanel(TOPICS, owner, 'Routing keys are not restricted.'),
];

/** path is that of the owner's limits, and labels names each limit. */
export function limitsPanel(path, labels) {
  const source = feed(async () => (await get(path))[0]?.value ?? {});
  const each = (make) => Object.entries(labels).map(([limit, label]) => make(limit, label));
  const edit = (limits) => ask({
    title: 'Edit limits',
    text: 'Empty means no limit.',
    verb: 'Save',
    fields: Object.fromEntries(each((limit, label) => [limit, field.number(label, { value: limits[limit] })])),
    async act(values) {
      for (const [limit, value] of Object.entries(values)) {
        if (value !== limits[limit]) await (value === undefined ? remove([...path, limit]) : put([...path, limit], { value }));
      }
      return 'Saved the limits.';
    },
  });
  return panel('Limits', source.view((limits) => button('Edit limits', () => edit(limits))), source.trouble,
    source.view((limits) => facts(Object.fromEntries(each((limit, label) => [label, limits[limit] >= 0 ? count(limits[limit]) : soft('No limit')])))));
}
