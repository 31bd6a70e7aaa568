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

/**
 * Shows why something could not be done, until the next click or key.
 * @param {unknown} error
 */
export function complain(error) {
  const message = element("#message", HTMLElement);
  const text = reason(error);
  message.textContent = `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (message.textContent = ""), { once: true });
}

/** What the server last sent for each live part. @type {Map<string, string>} */
const sent = new Map();
let refreshes = 0;

/**
 * Swaps in the parts marked `data-live` from the server's own page, so that there is one renderer.
 * What is unfolded stays so, and the focus stays where it is.
 */
export async function refresh() {
  const own = ++refreshes;
  const response = await fetch(location.href, { headers: { Accept: "text/html" } }).catch(() => null);
  if (!response?.ok) throw new Error("the server does not answer, so this page may be out of date; check that it is still running");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (own !== refreshes) return;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || sent.get(part.id) === fresh.innerHTML) continue;
    sent.set(part.id, fresh.innerHTML);
    for (const details of fresh.querySelectorAll("details")) {
      details.open = document.getElementById(details.id)?.hasAttribute("open") ?? details.open;
    }
    const focused = part.contains(document.activeElement) ? document.activeElement : null;
    const place = [...part.querySelectorAll("a, button, summary")].indexOf(focused ?? part);
    part.replaceChildren(...fresh.childNodes);
    const heir = document.getElementById(focused?.id ?? "") ?? part.querySelectorAll("a, button, summary")[place];
    if (focused && heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }
}
