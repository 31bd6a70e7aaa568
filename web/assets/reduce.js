// Delta debugging from the page, with its steps as a grid.

import { call } from "./api.js";
import { runs, underWay } from "./jobs.js";
import { each } from "./live.js";
import { counted, create, element, reason } from "./page.js";
import { regression, regressionId } from "./subject.js";

/**
 * @typedef {object} Reduction
 * @property {number} lines
 * @property {boolean} minimal
 * @property {string} patch
 * @property {number | null} probes
 * @property {import("./api.js").Step[]} steps
 * @property {unknown[]} units
 */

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
  const boxes = units > 120 ? kept.map(([first, end]) => [first, end - first]) : kept.flatMap(([first, end]) => Array.from({ length: end - first }, (_, at) => [first + at, 1 - units / 500]));
  for (const [x, width] of boxes) {
    const cell = cells.appendChild(document.createElementNS(SVG, "rect"));
    for (const [name, value] of Object.entries({ x, width, height: 1 })) cell.setAttribute(name, String(value));
  }
  const item = create("li", "", effect);
  item.append(cells, create("span", EFFECTS[effect] ?? effect));
  return item;
}

/**
 * @param {Reduction} found
 * @param {Reduction} stored which is another if that was better
 * @returns {import("./status.js").Outcome}
 */
function describe(found, stored) {
  const result = `${counted(found.lines, "line")} in ${counted(found.probes ?? found.steps.length, "probe")}`;
  if (found.patch === stored.patch) return { text: `Done. It found ${result}.`, tone: "good" };
  const merit = stored.lines < found.lines ? "is smaller" : "was searched more finely";
  return { text: `The stored one is kept, as it ${merit}: it has ${counted(stored.lines, "line")}. This search found ${result}.`, tone: "warn" };
}

each("form.reduce", HTMLFormElement, (form) => {
  const section = form.closest("[data-of]") ?? form;
  const of = section.getAttribute("data-of");
  const path = `${regression}/critical-changes`;
  const steps = element(".steps", HTMLDetailsElement, section);
  const grid = element("ol", HTMLElement, steps);
  /** The stored result that the grid was last drawn beside. @type {string | undefined} */
  let drawn;

  const drawStored = async () => {
    if (!steps.open || drawn === steps.dataset.stored) return;
    drawn = steps.dataset.stored;
    try {
      /** @type {Reduction} */
      const stored = await call("GET", `${path}/${of}`);
      grid.replaceChildren(...stored.steps.map((step) => row(step, stored.units.length)));
    } catch (error) {
      drawn = undefined;
      grid.textContent = `The steps cannot be shown: ${reason(error)}.`;
    }
  };
  steps.addEventListener("toggle", drawStored);
  addEventListener("refresh", drawStored);

  /** @type {Record<string, import("./jobs.js").JobKind>} */
  const kinds = {
    critical: {
      start: () => call("POST", path, { of, algorithm: element("[name=algorithm]", HTMLSelectElement, form).value, again: true }),
      hear: (event) => {
        if (event.event !== "reducing") return undefined;
        if (event.number === 0) grid.replaceChildren();
        [drawn, steps.hidden, steps.open] = [steps.dataset.stored, false, true];
        grid.append(row(event.step, event.units));
        grid.scrollTop = grid.scrollHeight;
        return `Probe ${event.number + 1}…`;
      },
      conclude: async (found) => describe(found, await call("GET", `${path}/${of}`)),
    },
    check: {
      start: () => call("POST", `${path}/${of}/checks`),
      input: () => form.dataset.edits ?? "",
      conclude: () => ({ text: "Done. The result is shown above." }),
    },
  };
  runs(form, kinds, underWay((request) => request.kind === "critical" && request.regression === regressionId && request.of === of));
});
