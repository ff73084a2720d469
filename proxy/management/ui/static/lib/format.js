// Numbers and times as text.

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n ?? 0);
export const compact = (n) => short.format(n);
export const perSecond = (n) => `${(n < 100 ? tenths : whole).format(n)}/s`;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const clock = (ms) => new Date(ms).toLocaleTimeString('en-GB');

/** The rate of one counter in an object's message_stats. */
export const rateOf = (object, counter) => object.message_stats?.[`${counter}_details`]?.rate ?? 0;

export function bytes(n) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const step = n >= 1024 ? Math.min(Math.floor(Math.log2(n) / 10), units.length - 1) : 0;
  return `${tenths.format(n / 1024 ** step)} ${units[step]}`;
}

/** The time since a moment in Unix milliseconds. */
export function age(since) {
  const seconds = Math.max(0, Math.floor((Date.now() - since) / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days} d ${hours % 24} h`;
  if (hours) return `${hours} h ${minutes % 60} min`;
  return minutes ? `${minutes} min` : `${seconds} s`;
}

export const valueText = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
