// Forms that start a job, with its status, its console and Cancel.

import { call, follow } from "./api.js";
import { create, element, reason, refresh } from "./page.js";

const CONSOLE_LINES = 5000;

const regressionId = document.querySelector("[data-regression]")?.getAttribute("data-regression");
const jobId = new URLSearchParams(location.search).get("job");
/** The path in the API of the regression that the page shows. */
export const regression = `/regressions/${regressionId}`;
/** The page's jobs that were under way when the page was opened. @type {Promise<import("./api.js").Job[]>} */
const underWay = call("GET", "/jobs").then(
  (/** @type {import("./api.js").Job[]} */ jobs) => jobs.filter(({ id, request }) => (regressionId ? request.regression === regressionId : id === jobId)),
  () => [],
);

/**
 * @typedef {object} Report how a kind of job is shown
 * @property {(result: any) => string} summarise
 * @property {(event: import("./api.js").JobEvent) => string | undefined} [hear] may give a status
 */

/**
 * @param {HTMLElement} log
 * @param {string} text
 * @param {string} kind
 */
function print(log, text, kind) {
  log.hidden = false;
  log.append(create("div", text || "\n", kind));
  if (log.childElementCount > CONSOLE_LINES) log.firstElementChild?.remove();
  requestAnimationFrame(() => (log.scrollTop = log.scrollHeight));
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} log
 * @param {(button: HTMLButtonElement) => Promise<import("./api.js").Job>} begin
 * @param {Record<string, Report>} reports by the kinds of job that the form starts
 * @param {string} [of] the side that its jobs are of
 */
export function runs(form, log, begin, reports, of) {
  const cancel = element("[name=cancel]", HTMLButtonElement, form);
  const status = element(".status", HTMLElement, form);
  /** @type {(error: unknown) => void} */
  const fail = (error) => void (status.textContent = `It could not run: ${reason(error)}.`);

  /** @type {(running: boolean, start: HTMLButtonElement) => void} */
  const setRunning = (running, start) => {
    const hadFocus = document.activeElement === (running ? start : cancel);
    for (const button of form.querySelectorAll("[name=start]")) button.toggleAttribute("disabled", running);
    cancel.hidden = !running;
    if (hadFocus) (running ? cancel : start).focus();
  };

  let isBusy = false;
  /** @type {(start: HTMLButtonElement, find: () => Promise<import("./api.js").Job>) => Promise<void>} */
  const watch = async (start, find) => {
    if (isBusy) return;
    isBusy = true;
    try {
      const { id, request } = await find();
      const { summarise, hear } = reports[request.kind];
      cancel.onclick = () => call("DELETE", `/jobs/${id}`).catch(fail);
      setRunning(true, start);
      status.textContent = "Waiting for its turn…";
      log?.replaceChildren();
      const job = await follow(id, (event) => {
        const share = event.event === "transfer" ? `${event.what}: ${Math.floor((100 * event.done) / Math.max(event.total, 1))}%` : null;
        const runs = event.event === "repeating" ? `Running ${event.version}: ${event.counts.failures} failures in ${event.counts.runs} runs` : null;
        status.textContent = hear?.(event) ?? share ?? runs ?? "Running…";
        if (log && (event.event === "note" || event.event === "console")) print(log, event.text, event.event);
      });
      await refresh();
      if (job.error) fail(job.error.message);
      else status.textContent = job.state === "done" ? summarise(job.result) : "Cancelled.";
      // A catalogued regression has its diffs now.
      if (regressionId && job.state === "done" && !document.querySelector(".reduce")) status.append(" ", Object.assign(create("a", "Show its diffs"), { href: "" }));
    } catch (error) {
      fail(error);
    }
    setRunning(false, start);
    isBusy = false;
  };

  form.addEventListener("submit", (submission) => {
    submission.preventDefault();
    const start = submission.submitter;
    if (start instanceof HTMLButtonElement) watch(start, () => begin(start));
  });
  underWay.then((jobs) => {
    const job = jobs.find(({ request }) => request.kind in reports && request.of === of);
    if (job) watch(element("[name=start]", HTMLButtonElement, form), async () => job);
  });
}
