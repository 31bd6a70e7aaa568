// What a form says of its work: how far it is, and what came of it.

import { isOffline } from "./connection.js";
import { create, element, prose } from "./page.js";

/**
 * @typedef {object} Outcome
 * @property {string} text
 * @property {"good" | "bad" | "warn"} [tone]
 * @property {Node[]} [details]
 */

/**
 * A part of an outcome's details. It is nothing if there are no items.
 * @param {string} title
 * @param {string[]} items
 * @returns {Node[]}
 */
export function listing(title, items) {
  const list = create("ul", "", "bounded");
  list.tabIndex = 0;
  for (const item of items) list.append(create("li", item));
  return items.length > 0 ? [create("h3", title, "label"), list] : [];
}

/** The parts of the template macro `status`. */
export class Status {
  /** Of work under way. @type {{text: string, share?: number} | null} */
  #progress = null;
  #line;
  #bar;
  #details;

  /** @param {Element} form */
  constructor(form) {
    this.#line = element(".status", HTMLElement, form);
    this.#bar = element("progress", HTMLProgressElement, form);
    this.#details = element(".outcome", HTMLElement, form);
    addEventListener("connection", () => this.#progress && this.working(this.#progress.text, this.#progress.share));
  }

  /**
   * @param {string} text
   * @param {number} [share] from 0 to 1, if it is known
   */
  working(text, share) {
    this.ended({ text: isOffline() ? "The server does not answer. The work goes on when it is back." : text });
    this.#progress = { text, share };
    this.#bar.hidden = isOffline();
    if (share === undefined) this.#bar.removeAttribute("value");
    else this.#bar.value = share;
  }

  /** @param {Outcome} outcome */
  ended({ text, tone, details = [] }) {
    this.#progress = null;
    this.#bar.hidden = true;
    this.#line.dataset.tone = tone ?? "";
    const line = create("span", "");
    line.append(...(text ? prose(text) : []));
    // A screen reader would repeat it.
    if (line.textContent !== this.#line.textContent) this.#line.replaceChildren(...line.childNodes);
    this.#details.replaceChildren(...details);
  }

  clear() {
    this.ended({ text: "" });
  }
}
