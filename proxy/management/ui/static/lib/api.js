// Calls the management API as the user who logged in to this tab.

// A little over the server's own limit, so that its answer comes first.
const TIMEOUT_MS = 65_000;

export class ApiError extends Error {
  constructor(message, status = 0, kind = '') {
    super(message);
    Object.assign(this, { status, kind });
  }
}

/** Headers and btoa take bytes, one to a character. */
export const utf8Bytes = (text) => Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join('');

export const session = {
  user: null,
  vhosts: [],
  get vhost() { return sessionStorage.getItem('vhost') ?? ''; },
  set vhost(name) { sessionStorage.setItem('vhost', name); },
  get authorization() { return sessionStorage.getItem('authorization'); },

  /** Whether the user has the tag, or is an administrator. */
  is(tag) { return this.user.tags.includes(tag) || this.user.tags.includes('administrator'); },

  async open(authorization) {
    const response = await request('GET', ['whoami'], { headers: { Authorization: authorization } });
    this.user = await response.json();
    sessionStorage.setItem('authorization', authorization);
  },

  /** Reloading forgets everything that this user saw. */
  close(reason = '') {
    if (!this.authorization) return; // Other requests fail too while the page reloads.
    sessionStorage.clear();
    sessionStorage.setItem('farewell', reason);
    location.reload();
  },
};

function segment(name) {
  // A browser resolves these even when they are escaped, and the request would hit another object.
  if (name === '' || name === '.' || name === '..') throw new ApiError(`A browser cannot address the name "${name}". Use an AMQP client or the command line.`);
  return encodeURIComponent(name);
}

/** JSON.parse that keeps 64-bit integers exact, where the browser can. */
export function parseJSON(text) {
  return JSON.parse(text, (_, value, context) => {
    const rounded = typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source);
    return rounded ? JSON.rawJSON(context.source) : value;
  });
}

async function refusal(response) {
  const isJSON = response.headers.get('Content-Type')?.includes('json');
  const { error, reason } = isJSON ? await response.json() : {};
  return new ApiError(reason?.trim() ?? `The server answered ${response.status} ${response.statusText}`, response.status, error);
}

/** Sends a request to the path with these segments. Throws an ApiError unless it succeeds. */
export async function request(method, path, { query = {}, body, headers } = {}) {
  const url = `api/${path.map(segment).join('/')}?${new URLSearchParams(query)}`;
  const response = await fetch(url, {
    method,
    body: body instanceof Blob ? body : JSON.stringify(body),
    headers: { Authorization: session.authorization, 'Content-Type': 'application/json', 'X-Requested-With': 'lepus', ...headers },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new ApiError(`Lepus does not answer.${method === 'GET' ? '' : ' The change may or may not have been made.'}`);
  });
  if (response.ok) return response;
  const error = await refusal(response);
  // With a z it means bad credentials; with an s, too few rights.
  if (error.kind === 'not_authorized' && session.user) session.close('Your login is no longer valid.');
  throw error;
}

async function call(method, path, options) {
  const text = await (await request(method, path, options)).text();
  return text ? parseJSON(text) : null;
}

export const get = (path, query) => call('GET', path, { query });
export const put = (path, body) => call('PUT', path, { body });
export const post = (path, body) => call('POST', path, { body });
export const remove = (path, options) => call('DELETE', path, options);

/** The path of a list, narrowed to the chosen vhost if there is one. */
export const inVhost = (resource) => (session.vhost ? [resource, session.vhost] : [resource]);

export const exchangeSegment = (name) => name || 'amq.default';

/** For "add" forms: a PUT would replace an object of the same name without a word. */
export async function refuseExisting(path) {
  const exists = await get(path).then(() => true, (error) => {
    if (error.status !== 404) throw error;
  });
  if (exists) throw new Error(`${path.at(-1)} exists already.`);
}
