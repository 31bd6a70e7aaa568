// What all pages do with their own elements.

/**
 * The element that a page is known to have.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} root
 * @returns {T}
 */
export function element(selector, type, root = document) {
  const found = root.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @param {string} tag
 * @param {string} text
 * @param {string} [className]
 */
export function create(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** @type {(error: unknown) => string} */
export const reason = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(milliseconds: number) => Promise<void>} */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/**
 * A message as a sentence, with code in place of backticks. It may start with a path or a name, so its case is kept:
 * put words of your own in front of it.
 * @param {string} text
 * @returns {(Node | string)[]}
 */
export function prose(text) {
  const parts = text.replace(/(?<![.…!?:])$/, ".").split(/`([^`\n]+)`/);
  return parts.map((part, place) => (place % 2 ? create("code", part) : part));
}

/**
 * Shows why something could not be done, until the next click or key.
 * @param {unknown} error
 */
export function complain(error) {
  const message = element("#message", HTMLElement);
  message.replaceChildren(...prose(`That did not work: ${reason(error)}`));
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => message.replaceChildren(), { once: true });
}
