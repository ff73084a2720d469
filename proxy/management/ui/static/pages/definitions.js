import { inVhost, post, request, session } from '../lib/api.js';
import { confirm, form, submitButton } from '../lib/dialog.js';
import { h, save } from '../lib/dom.js';
import * as field from '../lib/fields.js';
import { count } from '../lib/format.js';
import { heading, notice, pair, panel } from '../lib/parts.js';

const MOST_WARNINGS = 100;

const scope = () => (session.vhost ? `vhost ${session.vhost}` : 'the whole cluster');

function outcome(text, report) {
  const warnings = report?.warnings ?? [];
  if (!warnings.length) return notice('teal', text);
  const more = warnings.length - MOST_WARNINGS;
  return notice('amber', `${text} Warnings:`, warnings.slice(0, MOST_WARNINGS).map((warning) => `\n• ${warning}`), more > 0 && `\nand ${count(more)} more`);
}

function formPanel(title, text, options) {
  const element = form({ lead: h('p.soft', {}, text), ...options });
  element.className = 'padded';
  return panel(title, null, element);
}

function exportPanel() {
  return formPanel('Export', `The topology and settings of ${scope()} as JSON, without messages.${session.vhost ? '' : ' The file holds password hashes.'}`, {
    buttons: h('div.row', {}, submitButton('Download')),
    async act() {
      const response = await request('GET', inVhost('definitions'));
      save(await response.blob(), `lepus-definitions-${new Date().toISOString().slice(0, 10)}.json`);
    },
  });
}

function importPanel() {
  return formPanel('Import', `Loads an export of Lepus or RabbitMQ into ${scope()}. The whole file is checked before anything changes.`, {
    fields: { file: field.file('Definitions file') },
    buttons: h('div.row', {}, submitButton('Check', ''), submitButton('Import')),
    async act({ file }, show, verb) {
      show(outcome('The file can be imported. Nothing has changed yet.', await post(['dry-run', ...inVhost('definitions')], file)));
      if (verb !== 'Import') return;
      confirm({
        title: `Import ${file.name} into ${scope()}?`,
        text: 'Users, permissions, policies and parameters of the same names are replaced.',
        verb: 'Import',
        async act() {
          show(outcome('Imported.', await post(inVhost('definitions'), file)));
          return `Imported ${file.name}.`;
        },
      });
    },
  });
}

export const definitionsPage = () => [heading('Definitions'), pair(exportPanel(), importPanel())];
