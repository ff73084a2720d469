import { inVhost, put, refuseExisting, remove, session } from '../lib/api.js';
import { ask, confirm } from '../lib/dialog.js';
import * as field from '../lib/fields.js';
import { button, code, heading, name, panel, rowButton, settings, tag } from '../lib/parts.js';
import { actions, column, numberColumn, pagedTable, vhostColumn } from '../lib/table.js';
import { QUEUE_SETTINGS } from './queues.js';

const QUEUE_TARGETS = ['queues', 'classic_queues', 'quorum_queues', 'streams'];

const KINDS = [
  {
    title: 'Policies', noun: 'policy', add: 'Add a policy', path: 'policies', editors: 'policymaker', targets: [...QUEUE_TARGETS, 'exchanges', 'all'],
    keys: { ...QUEUE_SETTINGS, 'alternate-exchange': 'text' }, none: 'No policies. A policy changes the settings of the queues and exchanges that match it.',
  },
  {
    title: 'Operator policies', noun: 'operator policy', add: 'Add an operator policy', path: 'operator-policies', editors: 'administrator', targets: QUEUE_TARGETS,
    keys: { 'message-ttl': 'number', expires: 'number', 'max-length': 'number', 'max-length-bytes': 'number', 'delivery-limit': 'number', overflow: 'text' },
    none: 'No operator policies. They set limits that policies and arguments cannot loosen.',
  },
];

/** Adds one if p is absent. */
function editPolicy(kind, p) {
  ask({
    title: p ? `Edit ${kind.noun} ${p.name}` : kind.add,
    text: 'It applies at once, also to what exists. A length limit or a TTL can drop waiting messages.',
    verb: 'Save',
    fields: {
      policy: p ? field.fixed(p.name) : field.required('Name'),
      vhost: p ? field.fixed(p.vhost) : field.vhost(),
      pattern: field.text('Pattern', { value: p?.pattern, required: !p, hint: 'A regular expression for names, such as ^orders\\.' }),
      'apply-to': field.choice('Applies to', kind.targets, p?.['apply-to']),
      priority: field.number('Priority', { value: p?.priority ?? 0, required: true, hint: 'Of those that match, only the highest applies.' }),
      definition: field.entries('Definition', kind.keys, p?.definition ?? { '': '' }),
    },
    async act({ policy, vhost, ...rule }) {
      if (!p) await refuseExisting([kind.path, vhost, policy]);
      await put([kind.path, vhost, policy], rule);
      return `Saved ${kind.noun} ${policy}.`;
    },
  });
}

function deletePolicy(kind, p) {
  confirm({
    title: `Delete ${kind.noun} ${p.name}?`,
    text: `What it matches in vhost ${p.vhost} loses its settings at once.`,
    verb: 'Delete',
    async act() {
      await remove([kind.path, p.vhost, p.name]);
      return `Deleted ${kind.noun} ${p.name}.`;
    },
  });
}

function policyPanel(kind) {
  const mayEdit = session.is(kind.editors);
  const list = pagedTable(inVhost(kind.path), {
    none: kind.none,
    columns: [
      column('Name', (p) => name(p.name), 'name'),
      vhostColumn(),
      column('Pattern', (p) => code(p.pattern)),
      column('Applies to', (p) => tag(p['apply-to']), 'apply-to'),
      column('Definition', (p) => settings(p.definition)),
      numberColumn('Priority', 'priority'),
      mayEdit && actions((p) => [rowButton('Edit', p.name, () => editPolicy(kind, p)), rowButton('Delete', p.name, () => deletePolicy(kind, p), 'danger')]),
    ],
  });
  return panel(kind.title, mayEdit && button(kind.add, () => editPolicy(kind)), list.content);
}

export const policiesPage = () => [heading('Policies'), KINDS.map(policyPanel)];
