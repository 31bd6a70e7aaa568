// A control acts once for each time that it is meant to.

import { each } from "./live.js";
import { complain } from "./page.js";

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** The control that an event is for, unless it is marked `data-repeats`. @type {(event: Event) => Element | null} */
const controlOf = ({ target }) => (target instanceof Element && !target.closest("[data-repeats]") ? target.closest("button, a, summary") : null);

// The second click of a double click may land on what the first has put under the pointer: Resume after Stop, or the
// Remove of the next project. The same goes for a key that is held down.
addEventListener("click", (click) => (click.detail > 1 && controlOf(click) || controlOf(click)?.ariaDisabled) && swallow(click), true);
addEventListener("keydown", (key) => key.repeat && key.key === "Enter" && controlOf(key) && swallow(key), true);

/**
 * Does the work of a button or a form, unless that is still at its last. An error is shown.
 * @param {Element} control
 * @param {() => Promise<unknown>} work
 */
export async function act(control, work) {
  if (control.hasAttribute("data-busy")) return;
  control.toggleAttribute("data-busy", true);
  await work().catch(complain);
  control.toggleAttribute("data-busy", false);
}

/**
 * @param {string} selector of buttons
 * @param {(button: HTMLButtonElement) => Promise<unknown>} work
 */
export function onClick(selector, work) {
  document.addEventListener("click", ({ target }) => {
    if (target instanceof HTMLButtonElement && target.matches(selector)) act(target, () => work(target));
  });
}

/**
 * @param {string} selector of forms
 * @param {(form: HTMLFormElement) => Promise<unknown>} work
 */
export function onSubmit(selector, work) {
  each(selector, HTMLFormElement, (form) => {
    form.addEventListener("submit", (submission) => {
      submission.preventDefault();
      act(form, () => work(form));
    });
  });
}
