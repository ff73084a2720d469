// Forms and the dialogs that hold them. Every change to the broker starts here.
import { h, patch } from './dom.js';
import { elementsOf, valuesOf } from './fields.js';
import { refreshAll } from './live.js';
import { button, problem, toast } from './parts.js';

/**
 * A form that calls act(values, show), one call at a time. show puts something below the fields,
 * which is also where an error goes; what was typed stays.
 */
export function form({ lead, fields = {}, buttons, act }) {
  const outcome = h('div.live');
  const show = (...content) => patch(outcome, content);
  const element = h('form', {
    async onsubmit(event) {
      event.preventDefault();
      if (element.ariaBusy) return;
      const submits = element.querySelectorAll('[type=submit]');
      const setBusy = (busy) => {
        element.ariaBusy = busy;
        for (const each of submits) each.ariaDisabled = busy;
      };
      setBusy('true');
      show();
      try {
        await act(valuesOf(fields), show, event.submitter?.value);
      } catch (error) {
        if (element.isConnected) show(problem(error));
        else toast(`Failed: ${error.message}`);
      }
      setBusy(null);
    },
  }, lead, elementsOf(fields), outcome, buttons);
  return element;
}

export const submitButton = (label, kind = 'primary') => h('button', { type: 'submit', class: kind, value: label }, label);

function open(title, content) {
  const dialog = h('dialog', { 'aria-label': title, onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks for fields, then calls act(values, {show, isOpen}). If that returns text, the dialog
 * closes and the text is announced. A dangerous question starts on Cancel.
 */
export function ask({ title, text, fields, verb, danger = false, act }) {
  const cancel = button('Cancel', () => dialog.close());
  cancel.autofocus = danger;
  const dialog = open(title, form({
    lead: [h('h2', {}, title), text && h('p.soft', {}, text)],
    fields,
    buttons: h('footer.row', {}, cancel, submitButton(verb, danger ? 'primary danger' : 'primary')),
    async act(values, show) {
      const done = await act(values, { show, isOpen: () => dialog.open }).finally(refreshAll);
      if (!done) return;
      dialog.close();
      toast(done);
    },
  }));
}

/** Asks before something that cannot be undone. */
export const confirm = (question) => ask({ ...question, danger: true });

export function tell(title, content) {
  open(title, h('form', { method: 'dialog' }, h('h2', {}, title), content, h('footer.row', {}, submitButton('Close'))));
}
