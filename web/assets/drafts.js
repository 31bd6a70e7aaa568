// What is typed into a form is kept until the form is reset or the tab is closed, so no link or reload loses it.
// A form whose text goes into the address has an `action`, and needs none of this.

import { each } from "./live.js";
import { recall, remember } from "./memory.js";

/** A regression has several addresses, as its id may be shortened, or a former one. */
const id = document.querySelector("[data-regression]")?.getAttribute("data-regression");
const page = id ? location.pathname.replace(/^\/regressions\/[^/]+/, `/regressions/${id}`) : location.pathname;

/** `data-draft` tells apart the things that one form is about. @type {(form: HTMLFormElement) => string} */
const keyOf = (form) => `draft ${page} ${form.closest("[id]")?.getAttribute("id")} ${form.dataset.draft ?? ""}`;

/** @type {(form: HTMLFormElement) => void} */
export const forgetDraft = (form) => remember(keyOf(form));

/** @type {(field: unknown) => field is HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} */
const isField = (field) => field instanceof HTMLTextAreaElement || field instanceof HTMLSelectElement || (field instanceof HTMLInputElement && field.type !== "file");

/**
 * Changes a field as if by typing.
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {string} text
 */
export function retype(field, text) {
  field.value = text;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

each("form:not([action])", HTMLFormElement, (form) => {
  for (const [name, value] of Object.entries(recall(keyOf(form)) ?? {})) {
    const field = form.elements.namedItem(name);
    if (!isField(field)) continue;
    Object.assign(field, typeof value === "boolean" ? { checked: value } : { value });
    if (value) field.closest("details")?.setAttribute("open", "");
  }
  form.addEventListener("input", ({ target: field }) => {
    if (!isField(field)) return;
    const value = field instanceof HTMLInputElement && field.type === "checkbox" ? field.checked : field.value;
    remember(keyOf(form), { ...recall(keyOf(form)), [field.name]: value });
  });
  form.addEventListener("reset", () => forgetDraft(form));
});
