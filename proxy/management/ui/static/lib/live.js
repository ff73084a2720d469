// Keeps what a page shows up to date.
import { h, patch } from './dom.js';
import { problem } from './parts.js';

const DEFAULT_SECONDS = 2;
const lasting = new Set();
const ofPage = new Set();

export const refreshSeconds = () => Number(localStorage.getItem('refresh') ?? DEFAULT_SECONDS);

/** Data from the API, with the parts of the page that show it. */
class Feed {
  #load;
  #repeats;
  #listeners = [];
  #round = 0;
  #timer;
  /** Says why the last load failed, and is empty otherwise. */
  trouble = h('div.live');
  data;

  constructor(load, repeats) {
    this.#load = load;
    this.#repeats = repeats;
    queueMicrotask(() => this.refresh());
  }

  /** An element that shows render(data) once there is data. */
  view(render) {
    const element = h('div.live');
    this.#listeners.push(() => patch(element, this.data !== undefined && render(this.data)));
    return element;
  }

  /** An element whose content is hidden while there is no data, as when its object is gone. */
  whilePresent(...content) {
    const element = h('div.live', { hidden: true }, content);
    this.#listeners.push(() => { element.hidden = this.data === undefined; });
    return element;
  }

  each(listener) { this.#listeners.push(() => this.data !== undefined && listener(this.data)); }

  redraw() { for (const listener of this.#listeners) listener(); }

  async refresh() {
    const round = this.stop();
    const { data, error } = await this.#load().then((loaded) => ({ data: loaded }), (failure) => ({ error: failure }));
    if (round !== this.#round) return;
    this.#schedule();
    // Old figures help while the server is away, but not once it has refused.
    const keepsOld = error && !(error.status >= 400 && error.status < 500) && this.data !== undefined;
    patch(this.trouble, error && problem(error, keepsOld ? ' What is shown may be out of date.' : ''));
    if (keepsOld) return;
    this.data = data;
    this.redraw();
  }

  #schedule() {
    if (!this.#repeats || !refreshSeconds()) return;
    this.#timer = setTimeout(() => (document.hidden ? this.#schedule() : this.refresh()), refreshSeconds() * 1000);
  }

  /** Also makes an answer that is still on its way count for nothing. */
  stop() {
    clearTimeout(this.#timer);
    return ++this.#round;
  }
}

/** Loads now, after every change by the user and, if it repeats, on the timer. It ends with the page unless it lasts. */
export function feed(load, { repeats = true, lasts = false } = {}) {
  const made = new Feed(load, repeats);
  (lasts ? lasting : ofPage).add(made);
  return made;
}

export function refreshAll() {
  for (const each of [...lasting, ...ofPage]) each.refresh();
}

export function leavePage() {
  for (const each of ofPage) each.stop();
  ofPage.clear();
}
