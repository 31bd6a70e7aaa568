// Delta debugging from the page, with its steps as a grid.

import { call } from "./api.js";
import { regression, runs } from "./jobs.js";
import { create, element, reason } from "./page.js";

const SVG = "http://www.w3.org/2000/svg";
/** @type {Record<string, string>} */
const EFFECTS = {
  reproduces: "reproduces",
  "no-effect": "has no effect",
  "other-failure": "fails in another way",
  "does-not-compile": "does not compile",
};

/**
 * @param {import("./api.js").Step} step
 * @param {number} units
 */
function row({ kept, effect }, units) {
  const cells = document.createElementNS(SVG, "svg");
  cells.setAttribute("viewBox", `0 0 ${units} 1`);
  cells.setAttribute("preserveAspectRatio", "none");
  cells.setAttribute("role", "img");
  cells.setAttribute("aria-label", `${kept.reduce((sum, [first, end]) => sum + end - first, 0)} of ${units} parts`);
  // Gaps between the cells, where there is room for them.
  const drawn = units > 120 ? kept.map(([first, end]) => [first, end - first]) : kept.flatMap(([first, end]) => Array.from({ length: end - first }, (_, at) => [first + at, 1 - units / 500]));
  for (const [x, width] of drawn) {
    const cell = cells.appendChild(document.createElementNS(SVG, "rect"));
    for (const [name, value] of Object.entries({ x, width, height: 1 })) cell.setAttribute(name, String(value));
  }
  const item = create("li", "", effect);
  item.append(cells, create("span", EFFECTS[effect] ?? effect));
  return item;
}

for (const section of document.querySelectorAll("[data-of]:has(.reduce)")) {
  const of = section.getAttribute("data-of") ?? undefined;
  const form = element(".reduce", HTMLFormElement, section);
  const steps = element(".steps", HTMLDetailsElement, section);
  const grid = element("ol", HTMLElement, steps);
  let isLive = false;

  steps.addEventListener("toggle", async () => {
    if (!steps.open || isLive || grid.querySelector("svg")) return;
    grid.textContent = "Loading…";
    try {
      /** @type {{steps: import("./api.js").Step[], units: unknown[]}} */
      const stored = await call("GET", `${regression}/critical-changes/${of}`);
      grid.replaceChildren(...stored.steps.map((step) => row(step, stored.units.length)));
    } catch (error) {
      grid.textContent = `The steps cannot be shown: ${reason(error)}.`;
    }
  });

  /** @param {import("./api.js").JobEvent} event */
  const hear = (event) => {
    if (event.event !== "reducing") return undefined;
    if (event.number === 0) grid.replaceChildren();
    [isLive, steps.hidden, steps.open] = [true, false, true];
    grid.append(row(event.step, event.units));
    grid.scrollTop = grid.scrollHeight;
    return `Probe ${event.number + 1}…`;
  };

  /** @param {HTMLButtonElement} button */
  const begin = (button) => {
    if (button.value === "check") return call("POST", `${regression}/critical-changes/${of}/checks`);
    const algorithm = element("[name=algorithm]", HTMLSelectElement, form).value;
    return call("POST", `${regression}/critical-changes`, { of, algorithm, again: true });
  };
  /** @type {Record<string, import("./jobs.js").Report>} */
  const reports = {
    critical: { hear, summarise: (result) => `Done. Lines: ${result.lines}. Probes: ${result.probes ?? result.steps.length}.` },
    check: { summarise: () => "Done. The result is shown above." },
  };
  runs(form, null, begin, reports, of);
}
