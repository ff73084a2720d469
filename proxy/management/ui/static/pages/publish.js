import { exchangeSegment, post } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import * as field from '../lib/fields.js';
import { exchangeTitle, notice } from '../lib/parts.js';

const PROPERTIES = {
  content_type: 'text', content_encoding: 'text', priority: 'number', correlation_id: 'text', reply_to: 'text',
  expiration: 'text', message_id: 'text', timestamp: 'number', type: 'text', user_id: 'text', app_id: 'text',
};

export const HEADERS = { 'x-delay': 'number', CC: 'JSON', BCC: 'JSON' };

function messageProperties({ properties, headers, persistent }) {
  // The API would drop it without a word.
  const unknown = Object.keys(properties).find((key) => !Object.hasOwn(PROPERTIES, key));
  if (unknown) throw new Error(`${unknown} is no property. Add it as a header, or use one of ${Object.keys(PROPERTIES).join(', ')}.`);
  return { ...properties, delivery_mode: persistent ? 2 : 1, ...(Object.keys(headers).length && { headers }) };
}

/** Asks for a message to an exchange, or through the default exchange to one queue. */
export function publish(vhost, exchange, queue) {
  ask({
    title: `Publish to ${queue ?? exchangeTitle(exchange)}`,
    verb: 'Publish',
    fields: {
      key: queue === undefined ? field.text('Routing key') : field.fixed(queue),
      payload: field.lines('Body'),
      base64: field.check('The body is written in base64'),
      persistent: field.check('Persistent', true),
      headers: field.entries('Headers', HEADERS),
      properties: field.entries('Properties', PROPERTIES),
    },
    async act(values, { show }) {
      const { routed } = await post(['exchanges', vhost, exchangeSegment(exchange), 'publish'], {
        routing_key: values.key, payload: values.payload, payload_encoding: values.base64 ? 'base64' : 'string', properties: messageProperties(values),
      });
      if (routed) return 'Published.';
      show(notice('amber', 'No queue matched, so the message was dropped.'));
      return null;
    },
  });
}
