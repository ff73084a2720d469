import { get, put, refuseExisting, remove, session } from '../lib/api.js';
import { ask, confirm } from '../lib/dialog.js';
import * as field from '../lib/fields.js';
import { feed } from '../lib/live.js';
import { button, facts, go, heading, link, pair, panel, rowButton, soft, tags, trail } from '../lib/parts.js';
import { actions, column, mainList } from '../lib/table.js';
import { limitsPanel, permissionPanels } from './permissions.js';

const TAGS = ['management', 'policymaker', 'monitoring', 'administrator'];

const tagList = (u) => (u.tags.length ? tags(u.tags) : soft('None: AMQP only'));
const passwordState = (u) => (u.password_hash ? 'Set' : soft('None'));

function userFields(chosenTags, hint) {
  return {
    password: field.text('Password', { type: 'password', autocomplete: 'new-password', hint }),
    repeated: field.text('Password again', { type: 'password', autocomplete: 'new-password' }),
    tags: field.several('Tags', [...new Set([...TAGS, ...chosenTags])], chosenTags),
  };
}

function typedPassword({ password, repeated }) {
  if (password !== repeated) throw new Error('The passwords differ.');
  return password ? { password } : null;
}

function addUser() {
  ask({
    title: 'Add a user',
    verb: 'Add',
    fields: { user: field.required('Name'), ...userFields([], 'Leave empty for a user who logs in with a certificate.') },
    async act(values) {
      const password = typedPassword(values) ?? { password_hash: '' };
      await refuseExisting(['users', values.user]);
      await put(['users', values.user], { ...password, tags: values.tags });
      go('users', values.user);
      return `Added user ${values.user}, so far without permissions.`;
    },
  });
}

function editUser(u) {
  ask({
    title: `Edit user ${u.name}`,
    verb: 'Save',
    fields: userFields(u.tags, 'Leave empty to keep the present one.'),
    async act(values) {
      // The API clears a password that it is not given.
      const password = typedPassword(values) ?? await get(['users', u.name], { columns: 'password_hash,hashing_algorithm' });
      await put(['users', u.name], { ...password, tags: values.tags });
      return `Saved user ${u.name}.`;
    },
  });
}

function deleteUser(u, then) {
  confirm({
    title: `Delete user ${u.name}?`,
    text: `Its permissions go with it, and its connections are closed.${u.name === session.user.name ? ' This is you: you will be logged out.' : ''}`,
    verb: 'Delete',
    async act() {
      await remove(['users', u.name]);
      then?.();
      return `Deleted user ${u.name}.`;
    },
  });
}

export function usersPage() {
  return [
    heading('Users', null, button('Add a user', addUser, 'primary')),
    mainList(['users'], {
      none: 'No users.',
      columns: [
        column('Name', (u) => link(u.name, 'users', u.name), 'name'),
        column('Tags', tagList),
        column('Password', passwordState),
        actions((u) => [rowButton('Edit', u.name, () => editUser(u)), rowButton('Delete', u.name, () => deleteUser(u), 'danger')]),
      ],
    }),
  ];
}

export function userPage(user) {
  const source = feed(() => get(['users', user]));
  return [
    heading(user, trail('Users', 'users'), source.view((u) => [
      button('Edit', () => editUser(u)),
      button('Delete', () => deleteUser(u, () => go('users')), 'danger'),
    ])),
    source.trouble,
    source.whilePresent(
      pair(
        panel('Details', null, source.view((u) => facts({ Tags: tagList(u), Password: passwordState(u) }))),
        limitsPanel(['user-limits', user], { 'max-connections': 'Connections', 'max-channels': 'Channels' })),
      permissionPanels({ user })),
  ];
}
