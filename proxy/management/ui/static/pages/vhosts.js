import { get, put, refuseExisting, remove } from '../lib/api.js';
import { ask, confirm } from '../lib/dialog.js';
import * as field from '../lib/fields.js';
import { count, plural } from '../lib/format.js';
import { feed } from '../lib/live.js';
import { button, facts, go, heading, link, name, pair, panel, rowButton, tag, tags, trail } from '../lib/parts.js';
import { actions, column, mainList, numberColumn, rateColumn } from '../lib/table.js';
import { limitsPanel, permissionPanels } from './permissions.js';
import { QUEUE_TYPES } from './queues.js';

const defaultType = (v) => (QUEUE_TYPES.includes(v?.default_queue_type) ? v.default_queue_type : QUEUE_TYPES[0]);

/** Adds one if v is absent. */
function editVhost(v) {
  ask({
    title: v ? `Edit vhost ${v.name}` : 'Add a vhost',
    verb: v ? 'Save' : 'Add',
    fields: {
      vhost: v ? field.fixed(v.name) : field.required('Name'),
      description: field.text('Description', { value: v?.description }),
      tags: field.text('Tags', { value: v?.tags?.join(', '), hint: 'Separated by commas.' }),
      default_queue_type: field.choice('Default queue type', QUEUE_TYPES, defaultType(v)),
    },
    async act({ vhost, ...details }) {
      if (!v) await refuseExisting(['vhosts', vhost]);
      await put(['vhosts', vhost], details);
      return `Saved vhost ${vhost}.`;
    },
  });
}

function deleteVhost(v, then) {
  confirm({
    title: `Delete vhost ${v.name}?`,
    text: `Its queues with ${plural(v.messages, 'message')}, its exchanges, policies and permissions are lost for good, and its connections are closed.`,
    verb: 'Delete',
    fields: { typed: field.required('Type its name to confirm') },
    async act({ typed }) {
      if (typed !== v.name) throw new Error('That is not its name.');
      await remove(['vhosts', v.name]);
      then?.();
      return `Deleted vhost ${v.name}.`;
    },
  });
}

export function vhostsPage() {
  return [
    heading('Vhosts', null, button('Add a vhost', () => editVhost(), 'primary')),
    mainList(['vhosts'], {
      none: 'No vhosts.',
      columns: [
        column('Name', (v) => link(v.name, 'vhosts', v.name), 'name'),
        column('Description', (v) => name(v.description ?? '')),
        column('Tags', (v) => tags(v.tags ?? [])),
        column('Default type', (v) => tag(defaultType(v))),
        numberColumn('Ready', 'messages_ready'),
        numberColumn('Unacked', 'messages_unacknowledged'),
        rateColumn('In', 'publish'),
        rateColumn('Out', 'deliver_get'),
        actions((v) => [rowButton('Edit', v.name, () => editVhost(v)), rowButton('Delete', v.name, () => deleteVhost(v), 'danger')]),
      ],
    }),
  ];
}

export function vhostPage(vhost) {
  const source = feed(() => get(['vhosts', vhost]));
  const details = (v) => facts({
    Description: v.description, Tags: v.tags?.length > 0 && tags(v.tags), 'Default queue type': tag(defaultType(v)), Messages: count(v.messages),
  });
  return [
    heading(vhost, trail('Vhosts', 'vhosts'), source.view((v) => [
      button('Edit', () => editVhost(v)),
      button('Delete', () => deleteVhost(v, () => go('vhosts')), 'danger'),
    ])),
    source.trouble,
    source.whilePresent(
      pair(panel('Details', null, source.view(details)), limitsPanel(['vhost-limits', vhost], { 'max-connections': 'Connections', 'max-queues': 'Queues' })),
      permissionPanels({ vhost })),
  ];
}
