// The frame around the pages: navigation, preferences and keys.
import { get, session } from './lib/api.js';
import { tell } from './lib/dialog.js';
import { h, patch, visible } from './lib/dom.js';
import { options } from './lib/fields.js';
import { feed, leavePage, refreshAll, refreshSeconds } from './lib/live.js';
import { button, facts, heading, href, notice, toasts } from './lib/parts.js';
import { channelPage, channelsPage } from './pages/channels.js';
import { connectionPage, connectionsPage } from './pages/connections.js';
import { definitionsPage } from './pages/definitions.js';
import { exchangePage, exchangesPage } from './pages/exchanges.js';
import { linksPage } from './pages/links.js';
import { logIn } from './pages/login.js';
import { overviewPage } from './pages/overview.js';
import { policiesPage } from './pages/policies.js';
import { queuePage } from './pages/queue.js';
import { queuesPage } from './pages/queues.js';
import { replicasPage } from './pages/replicas.js';
import { userPage, usersPage } from './pages/users.js';
import { vhostPage, vhostsPage } from './pages/vhosts.js';

// A page takes the segments of the address that follow its section's path. "g", then key, goes there.
const SECTIONS = [
  { group: 'Messaging', title: 'Overview', path: '', key: 'o', pages: [overviewPage] },
  { group: 'Messaging', title: 'Queues', path: 'queues', key: 'q', pages: [queuesPage, queuePage] },
  { group: 'Messaging', title: 'Exchanges', path: 'exchanges', key: 'e', pages: [exchangesPage, exchangePage] },
  { group: 'Messaging', title: 'Bridges and shovels', path: 'links', key: 'b', tag: 'monitoring', pages: [linksPage] },
  { group: 'Clients', title: 'Connections', path: 'connections', key: 'c', pages: [connectionsPage, connectionPage] },
  { group: 'Clients', title: 'Channels', path: 'channels', key: 'h', pages: [channelsPage, channelPage] },
  { group: 'Cluster', title: 'Replicas', path: 'replicas', key: 'r', tag: 'monitoring', pages: [replicasPage] },
  { group: 'Cluster', title: 'Policies', path: 'policies', key: 'p', pages: [policiesPage] },
  { group: 'Cluster', title: 'Vhosts', path: 'vhosts', key: 'v', tag: 'administrator', pages: [vhostsPage, vhostPage] },
  { group: 'Cluster', title: 'Users', path: 'users', key: 'u', tag: 'administrator', pages: [usersPage, userPage] },
  { group: 'Cluster', title: 'Definitions', path: 'definitions', key: 'd', tag: 'administrator', pages: [definitionsPage] },
];

const nav = h('nav', { 'aria-label': 'Sections' });
const main = h('main');
const isOffered = (section) => !section.tag || session.is(section.tag);
const focusHeading = () => main.querySelector('h1').focus({ preventScroll: true });

function addressSegments() {
  try {
    return location.hash.slice(2).split('?')[0].split('/').map(decodeURIComponent);
  } catch {
    return [];
  }
}

function pageFor(section, names) {
  const page = section?.pages.find((candidate) => candidate.length === names.length);
  if (!page) return [heading('No such page'), h('a', { href: href() }, 'Go to the overview')];
  return isOffered(section) ? page(...names) : [heading(section.title), notice('red', `This page needs the ${section.tag} tag.`)];
}

function showPage() {
  const [path, ...names] = addressSegments();
  const current = SECTIONS.find((section) => section.path === path);
  leavePage();
  document.querySelector('dialog')?.close();
  patch(nav, [...Map.groupBy(SECTIONS.filter(isOffered), (section) => section.group)].map(([group, sections]) => [
    h('h2', {}, group),
    sections.map((section) => h('a', { href: href(section.path), 'aria-current': section === current && 'page' }, section.title)),
  ]));
  main.replaceChildren(h('div.live', {}, pageFor(current, names)));
  document.title = visible(`${main.querySelector('h1').textContent} · Lepus`);
}

function applyTheme() { document.documentElement.dataset.theme = localStorage.getItem('theme') ?? 'system'; }

function preference(label, choices, chosen, changed) {
  const onchange = ({ target }) => {
    localStorage.setItem(label.toLowerCase(), target.value);
    changed();
  };
  return h('label', {}, label, h('select', { onchange }, options(choices, chosen)));
}

function topBar() {
  const chooser = h('select', {
    onchange() {
      session.vhost = chooser.value;
      showPage();
    },
  });
  const vhosts = feed(() => get(['vhosts'], { columns: 'name' }), { repeats: false, lasts: true });
  vhosts.each((list) => {
    session.vhosts = list.map((vhost) => vhost.name);
    if (session.vhost && !session.vhosts.includes(session.vhost)) {
      session.vhost = '';
      showPage();
    }
    patch(chooser, options([['', 'All'], ...session.vhosts]));
    chooser.value = session.vhost;
  });
  chooser.onfocus = () => vhosts.refresh();
  return h('header.bar', {},
    h('label', {}, 'Vhost', chooser),
    preference('Refresh', [['2', '2 s'], ['5', '5 s'], ['30', '30 s'], ['0', 'Paused']], String(refreshSeconds()), refreshAll),
    preference('Theme', [['system', 'System'], ['light', 'Light'], ['dark', 'Dark']], document.documentElement.dataset.theme, applyTheme));
}

function showKeys() {
  const keys = (...names) => names.map((name) => [h('kbd', {}, name), ' ']);
  tell('Keys', facts({
    'Filter the list': keys('/'),
    'Close a dialog': keys('Esc'),
    ...Object.fromEntries(SECTIONS.filter(isOffered).map((section) => [section.title, keys('g', section.key)])),
  }));
}

let previousKey;

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest('input, textarea, select, dialog')) return;
  const section = previousKey === 'g' && SECTIONS.filter(isOffered).find(({ key }) => key === event.key);
  previousKey = event.key;
  if (section) location.hash = href(section.path);
  else if (event.key === '/') main.querySelector('[type=search]')?.focus();
  else if (event.key === '?') showKeys();
  else return;
  event.preventDefault();
}

applyTheme();
await logIn();
document.body.replaceChildren(
  button('Skip to the content', focusHeading, 'skip'),
  h('div.frame', {},
    h('aside.side', {}, h('div', {},
      h('div.brand', {}, h('img', { src: 'logo.svg', alt: '', width: 34, height: 34 }), 'Lepus'),
      nav,
      h('footer', {}, h('p', {}, session.user.name), button('Log out', () => session.close(), 'quiet'), button('Keys', showKeys, 'quiet')))),
    h('div', {}, topBar(), main)),
  toasts);
addEventListener('keydown', onKey);
addEventListener('hashchange', () => {
  showPage();
  scrollTo(0, 0);
  focusHeading();
});
showPage();
