// Replays the search for a regression, step by step.

import { call } from "./api.js";
import { create, element, reason } from "./page.js";

/**
 * @typedef {object} Point
 * @property {string} commit
 * @property {string} date
 * @property {string} subject
 * @property {"validate" | "sweep" | "confirm"} phase
 * @property {"probed" | "inferred" | "catalogued"} basis
 * @property {{verdict: string, reason?: string, signature?: {exception: string, message?: string} | null}} outcome
 * @property {string} log
 */

const PHASES = { validate: "Checking the fix", sweep: "Going back through the history", confirm: "Confirming in new JVMs" };

const timeline = element("#timeline", HTMLElement);
const status = element("#step", HTMLElement);
const panel = element("#point", HTMLElement);
const stopsAtInferred = element("#inferred", HTMLInputElement);
const dots = [...timeline.querySelectorAll("ol button")].filter((dot) => dot instanceof HTMLElement);
/** @type {Point[]} */
let points = [];
let current = -1;

/**
 * A point that repeats the one before has no log of its own.
 * @param {number} step
 */
function logOf(step) {
  const outcome = JSON.stringify(points[step].outcome);
  for (let earlier = step; JSON.stringify(points[earlier]?.outcome) === outcome; earlier--) {
    const { log, commit } = points[earlier];
    if (log) return earlier === step ? log : `As at ${commit.slice(0, 10)}:\n${log}`;
  }
  return points[step].basis === "catalogued" ? "It has not been run here." : "Nothing was printed.";
}

/**
 * @param {number} step
 * @param {boolean} hidesLater whether what the search had not seen by then is faded
 */
function show(step, hidesLater) {
  current = step;
  const { commit, date, subject, phase, basis, outcome } = points[step];
  for (const dot of dots) {
    dot.classList.toggle("later", hidesLater && Number(dot.dataset.first) > step);
    dot.ariaCurrent = dot.dataset.commit === commit ? "step" : null;
    if (dot.ariaCurrent) dot.scrollIntoView({ block: "nearest" });
  }
  status.textContent = `Step ${step + 1} of ${points.length}: ${outcome.verdict} at ${commit.slice(0, 10)}`;
  panel.hidden = false;
  element("h2", HTMLElement, panel).textContent = subject;
  const facts = [date.slice(0, 10), ...(basis === "catalogued" ? ["As the catalogue says"] : [PHASES[phase], basis])].map((text) => create("span", text));
  element(".facts", HTMLElement, panel).replaceChildren(create("code", commit), ...facts);
  const verdict = element(".failure", HTMLElement, panel);
  verdict.textContent = [outcome.verdict, outcome.reason, outcome.signature?.exception, outcome.signature?.message].filter(Boolean).join(": ");
  verdict.dataset.verdict = outcome.verdict;
  element(".console", HTMLElement, panel).textContent = logOf(step);
}

/** @param {1 | -1} direction */
function move(direction) {
  let step = current + direction;
  while (points[step]?.basis === "inferred" && !stopsAtInferred.checked) step += direction;
  if (points[step]) show(step, true);
}

function listen() {
  element("#previous", HTMLElement).onclick = () => move(-1);
  element("#next", HTMLElement).onclick = () => move(1);
  element("#replay", HTMLElement).onclick = () => show(0, true);
  for (const dot of dots) dot.onclick = () => show(points.map((point) => point.commit).lastIndexOf(dot.dataset.commit ?? ""), false);
  /** @type {Record<string, (() => void) | undefined>} */
  const keys = { ArrowLeft: () => move(-1), ArrowRight: () => move(1), Home: () => show(0, true), End: () => show(points.length - 1, true) };
  document.addEventListener("keydown", (event) => {
    const action = keys[event.key];
    // A log wraps its lines, so of these keys it needs only Home and End.
    const scrollsLog = event.target instanceof HTMLPreElement && !event.key.startsWith("Arrow");
    if (!action || event.altKey || event.ctrlKey || event.metaKey || scrollsLog) return;
    event.preventDefault();
    action();
  });
}

try {
  ({ points } = await call("GET", `/regressions/${timeline.dataset.regression}/timeline`));
  status.textContent = points.length > 0 ? "Replay the steps with Next or the arrow keys, or choose a commit." : "The search recorded no steps.";
  if (points.length > 0) listen();
} catch (error) {
  status.textContent = `The steps cannot be shown: ${reason(error)}.`;
}
