// Line charts of what a feed has shown. The API keeps no history, so they start when first looked at.
import { h, patch } from './dom.js';
import { clock, compact, count, perSecond, rateOf } from './format.js';
import { refreshSeconds } from './live.js';
import { pair } from './parts.js';

const SHORTEST_MS = 30_000;
const LONGEST_MS = 600_000;
// A longer silence than the refresh interval and this is drawn as a gap.
const GAP_MS = 10_000;

/** The next round number that halves well. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value) * unit;
}

function unbrokenRuns(samples) {
  const runs = [];
  for (const sample of samples) {
    if (sample.afterGap || !runs.length) runs.push([]);
    runs.at(-1).push(sample);
  }
  return runs;
}

function plot(title, series, samples, pointed, point) {
  const end = samples.at(-1).time;
  const span = Math.max(SHORTEST_MS, end - samples[0].time);
  const top = ceiling(Math.max(2, ...samples.flatMap((sample) => sample.values)));
  const y = (value) => (100 - (value / top) * 100).toFixed(2);
  const x = (sample) => (100 - ((end - sample.time) / span) * 100).toFixed(2);
  const lines = series.map(({ colour }, i) => unbrokenRuns(samples).map((run) => {
    const line = `M${run.map((sample) => `${x(sample)} ${y(sample.values[i])}`).join('L')}`;
    return [i === 0 && h('path.area', { class: colour, d: `${line}V100H${x(run[0])}Z` }), h('path', { class: colour, d: line })];
  }));
  const marked = pointed ?? samples.at(-1);
  const dots = series.map(({ colour }, i) => h('path.dot', { class: colour, d: `M${x(marked)} ${y(marked.values[i])}h0` }));
  const onpointermove = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const time = end - ((box.right - event.clientX) / box.width) * span;
    point(samples.reduce((best, sample) => (Math.abs(sample.time - time) < Math.abs(best.time - time) ? sample : best)));
  };
  return h('div.plot', {},
    h('div.levels', {}, [top, top / 2, 0].map((level) => h('span', {}, compact(level)))),
    h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title} over time`, onpointermove, onpointerleave: () => point(null) },
      h('path.rule', { d: 'M0 0H100M0 50H100M0 100H100' }), pointed && h('path.cursor', { d: `M${x(pointed)} 0V100` }), lines.reverse(), dots.reverse()),
    h('div.times', {}, [span, span / 2, 0].map((before) => h('span', {}, clock(end - before)))));
}

/** series are {label, colour, read(data)}. samples may outlive the chart. */
function chart(source, title, series, format, samples = []) {
  const element = h('section.panel', { 'aria-label': title, hidden: true });
  let pointed = null;
  function draw() {
    const { values } = pointed ?? samples.at(-1);
    const legend = series.map(({ label, colour }, i) => h('span.state', { class: colour }, label, h('b', {}, format(values[i]))));
    element.hidden = false;
    patch(element,
      h('header', {}, h('h2', {}, title, pointed && ` at ${clock(pointed.time)}`), h('div.legend', {}, legend)),
      plot(title, series, samples, pointed, (sample) => { pointed = sample; draw(); }));
  }
  source.each((data) => {
    const time = Date.now();
    samples.push({ time, values: series.map(({ read }) => read(data) ?? 0), afterGap: time - samples.at(-1)?.time > refreshSeconds() * 1000 + GAP_MS });
    while (time - samples[0].time > LONGEST_MS) samples.shift();
    draw();
  });
  return element;
}

const RATES = [['Publish', 'amber', 'publish'], ['Deliver', 'blue', 'deliver_get'], ['Ack', 'teal', 'ack']]
  .map(([label, colour, counter]) => ({ label, colour, read: (data) => rateOf(data, counter) }));

/** The charts of rates and of depth. depthOf finds the message counts in the feed's data. */
export function trafficCharts(source, depthOf, history = {}) {
  const depths = [
    { label: 'Ready', colour: 'amber', read: (data) => depthOf(data).messages_ready },
    { label: 'Unacked', colour: 'blue', read: (data) => depthOf(data).messages_unacknowledged },
  ];
  return pair(chart(source, 'Message rates', RATES, perSecond, history.rates), chart(source, 'Queued messages', depths, count, history.depths));
}
