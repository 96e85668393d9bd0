// Asks before a request is sent. What the dialog shows and sends is fixed when it opens.

import { call, messageOf } from "../api/calls.js";
import { draw, element, h } from "../dom/draw.js";
import { announce } from "../parts/announce.js";
import { prose } from "../parts/layout.js";

/** @import { Content } from "../dom/draw.js" */

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {"primary" | "danger"} weight
 * @property {string} question
 * @property {Content[]} details
 * @property {string} method
 * @property {object} request All but `reason`, `abandon` and `requestId`.
 * @property {"required" | "optional"} [abandon] Whether to ask about giving up on lost tasks.
 */

/**
 * @param {Action} action
 * @param {() => void} onDone
 */
export function confirmAction(action, onDone) {
  const dialog = element("dialog", { "aria-labelledby": "question", onclose: close });
  if (!(dialog instanceof HTMLDialogElement)) return;
  const opener = document.activeElement;
  // One for the dialog, so that sending again after a lost answer takes effect once.
  const requestId = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const dismiss = () => dialog.close();
  let sending = false;

  function close() {
    removeEventListener("popstate", dismiss);
    dialog.remove();
    if (!opener?.isConnected) document.querySelector("main")?.focus({ preventScroll: true });
  }

  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    if (sending) return;
    const form = new FormData(event.currentTarget);
    const given = { reason: form.get("reason"), abandon: form.has("abandon") || undefined };
    sending = true;
    render("");
    try {
      /** @type {{message?: string}} */
      const answer = await call(action.method, { ...action.request, ...given, requestId });
      announce(answer.message ?? "Done");
      dismiss();
      onDone();
    } catch (error) {
      sending = false;
      if (dialog.isConnected) render(messageOf(error));
      else announce(`${action.label} was refused: ${messageOf(error)}`);
    }
  }

  /** @param {string} refusal */
  function render(refusal) {
    const reason = h("input", { name: "reason", autocomplete: "off", autofocus: true });
    draw(
      dialog,
      h(
        "form",
        { onsubmit: submit, onkeydown: ignoreHeldEnter },
        h("h2", { id: "question" }, action.question),
        action.details,
        action.abandon && abandonField(action.abandon === "required"),
        h("label.field", {}, "Reason (optional)", reason),
        refusal && h("p.problem", { role: "alert" }, prose(refusal)),
        h(
          "footer",
          {},
          h("button", { type: "button", onclick: dismiss }, "Close"),
          h(`button.${action.weight}`, { "aria-disabled": String(sending) }, action.label),
        ),
      ),
    );
  }

  render("");
  addEventListener("popstate", dismiss);
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * The key press that opened the dialog must not confirm it too.
 * @param {KeyboardEvent} event
 */
function ignoreHeldEnter(event) {
  if (event.key === "Enter" && event.repeat) event.preventDefault();
}

/** @param {boolean} required */
function abandonField(required) {
  return h(
    "label.consent",
    {},
    h("input", { type: "checkbox", name: "abandon", required }),
    "Give up on the lost tasks. They may have done their work, or may still be at it.",
  );
}
