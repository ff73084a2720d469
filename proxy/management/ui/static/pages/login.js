import { session, utf8Bytes } from '../lib/api.js';
import { form, submitButton } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { required } from '../lib/fields.js';
import { button, notice } from '../lib/parts.js';

const WITH_PASSWORD = {
  fields: () => ({
    user: required('Username', { autocomplete: 'username' }),
    password: required('Password', { type: 'password', autocomplete: 'current-password' }),
  }),
  authorization: ({ user, password }) => `Basic ${btoa(utf8Bytes(`${user}:${password}`))}`,
  refusal: 'Wrong username or password.',
  offer: 'Use a password',
};

const WITH_TOKEN = {
  fields: () => ({ token: required('OAuth 2 access token', { type: 'password' }) }),
  authorization: ({ token }) => `Bearer ${utf8Bytes(token.trim())}`,
  refusal: 'The token was refused.',
  offer: 'Use an OAuth 2 token',
};

function showForm(way, other, remark, done) {
  document.body.replaceChildren(h('main.login', {}, form({
    lead: [h('h1.brand', {}, h('img', { src: 'logo.svg', alt: '', width: 52, height: 52 }), 'Lepus'), remark && notice('amber', remark)],
    fields: way.fields(),
    buttons: [submitButton('Log in'), button(other.offer, () => showForm(other, way, '', done), 'quiet')],
    act: (values) => session.open(way.authorization(values)).then(done, (error) => {
      throw error.kind === 'not_authorized' ? new Error(way.refusal) : error;
    }),
  })));
  document.querySelector('input').focus();
}

/** Resolves once the session has a user. */
export async function logIn() {
  let remark = sessionStorage.getItem('farewell');
  sessionStorage.removeItem('farewell');
  if (session.authorization) {
    await session.open(session.authorization).catch((error) => { remark = error.status === 401 ? 'Your login is no longer valid.' : error.message; });
  }
  if (!session.user) await new Promise((done) => { showForm(WITH_PASSWORD, WITH_TOKEN, remark, done); });
}
