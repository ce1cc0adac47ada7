// A question in a dialog, with fields to fill and answers to choose from.

import { byId, element, setText } from "../../map/static/dom.js";

/**
 * A field has a `label`, and any properties of an input. An answer has a `label`, a `kind`, and
 * `act`, which gets the fields' texts. If that throws, the dialog stays and says why.
 */
export function ask({ title, text = "", fields = [], answers }) {
  const dialog = byId("question");
  const inputs = fields.map(({ label, ...properties }) =>
    Object.assign(element("input"), { autocomplete: "off", ...properties }));
  const buttons = [...answers, { label: "Cancel" }].map(({ label, kind = "", act }) =>
    Object.assign(element("button", kind, label), { act, formNoValidate: !act }));
  setText(byId("question-title"), title);
  setText(byId("question-text"), text);
  setText(byId("objection"), "");
  byId("fields").replaceChildren(...fields.map(({ label }, at) =>
    element("label", "", label, inputs[at])));
  byId("answers").replaceChildren(...buttons);

  let isActing = false;
  byId("question-form").onsubmit = async (event) => {
    event.preventDefault();
    const { act } = event.submitter ?? buttons[0];
    if (!act) return dialog.close();
    if (isActing) return;
    isActing = true;
    try {
      await act(...inputs.map((input) => input.value));
      // Unless the answer has led to another question.
      if (buttons[0].isConnected) dialog.close();
    } catch (error) {
      setText(byId("objection"), error.message);
    }
    isActing = false;
  };
  dialog.onclick = (event) => {
    if (event.target === dialog && event.offsetY < 0) dialog.close();
  };
  if (!dialog.open) dialog.showModal();
  // A phone's keyboard would hide the answers, so it comes up only for a field that is empty.
  const isNeeded = (input) => input.required && !input.value;
  (inputs.find(isNeeded) ?? buttons.find((button) => button.className !== "danger")).focus();
}

export const confirm = (title, text, label, act) =>
  ask({ title, text, answers: [{ label, kind: "danger", act }] });
