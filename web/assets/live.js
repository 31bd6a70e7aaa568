// Keeps a page up to date. The server renders it again, so that there is one renderer.
// A page that has an element with `data-live` is polled. A link with `data-in-place` is followed without a reload.

import { Unreachable, isOffline, reach } from "./connection.js";
import { morph, pair } from "./morph.js";
import { complain, element, pause } from "./page.js";

const INTERVAL_MS = 1000;
/** A page that is slow to render is polled less often, to leave the server to its work. */
const IDLE_FACTOR = 4;

const main = element("main", HTMLElement);
const rendered = main.cloneNode(true);
pair(rendered, main);

/**
 * Scrolls so that a change does not move the control under the pointer, or else the one with the focus.
 * @param {() => void} change
 */
function holdingStill(change) {
  const control = main.querySelector(":is(a, button, summary, input, select, textarea):hover") ?? main.querySelector(":focus");
  /** Should the control go, what holds it stays still. @type {[Element, number][]} */
  const anchors = [];
  const { top = -1, bottom = -1 } = control?.getBoundingClientRect() ?? {};
  for (let anchor = bottom > 0 && top < innerHeight ? control : null; anchor; anchor = anchor.parentElement) {
    anchors.push([anchor, anchor.getBoundingClientRect().top]);
  }
  change();
  const [anchor, before] = anchors.find(([candidate]) => candidate.isConnected) ?? [];
  const shift = anchor && before !== undefined ? anchor.getBoundingClientRect().top - before : 0;
  // Even a shift of nothing would stop a scroll that is under way.
  if (shift) scrollBy(0, shift);
}

/** The refresh that was asked for last. */
let latest = Promise.resolve();

async function load() {
  const response = await reach(location.href, { headers: { Accept: "text/html" } });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status >= 500) throw new Error(page.querySelector("#cause")?.textContent ?? response.statusText);
  return page;
}

/** Ends when the page shows what the server has now. */
export function refresh() {
  /** @type {Promise<void>} */
  const own = load().then((page) => {
    if (own !== latest) return latest;
    holdingStill(() => morph(rendered, element("main", HTMLElement, page)));
    document.title = page.title;
    dispatchEvent(new Event("refresh"));
  });
  return (latest = own);
}

/** As `refresh`, where nobody waits for it. The page itself says when the server is gone. */
export const catchUp = () => refresh().catch((error) => error instanceof Unreachable || complain(error));

/**
 * Sets up each element that matches, also those that a refresh brings.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {(found: T) => void} setUp
 */
export function each(selector, type, setUp) {
  const known = new WeakSet();
  const look = () => {
    for (const found of main.querySelectorAll(selector)) {
      if (!(found instanceof type) || known.has(found)) continue;
      known.add(found);
      setUp(found);
    }
  };
  look();
  addEventListener("refresh", look);
}

async function poll() {
  for (let wait = INTERVAL_MS; ; ) {
    await pause(wait);
    const start = performance.now();
    if (!document.hidden && !isOffline() && main.querySelector("[data-live]")) await catchUp();
    wait = Math.max(INTERVAL_MS, IDLE_FACTOR * (performance.now() - start));
  }
}

main.addEventListener("click", (click) => {
  const link = click.target instanceof Element ? click.target.closest("a[data-in-place]") : null;
  if (!(link instanceof HTMLAnchorElement) || click.ctrlKey || click.metaKey || click.shiftKey) return;
  click.preventDefault();
  history.replaceState(null, "", link.href);
  catchUp();
});
addEventListener("connection", () => isOffline() || catchUp());
document.addEventListener("visibilitychange", () => document.hidden || catchUp());
// Going back shows the browser's copy of a page.
if (performance.getEntriesByType("navigation").some((entry) => "type" in entry && entry.type === "back_forward")) catchUp();
poll();
