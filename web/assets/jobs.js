// Forms that start a job of a regression, with its status, its console and Cancel.

import { call, follow } from "./api.js";
import { create, element, reason, refresh } from "./page.js";

const CONSOLE_LINES = 5000;

/** The regression's path in the API. */
export const regression = `/regressions/${element("[data-regression]", HTMLElement).dataset.regression}`;

/**
 * @typedef {object} Task
 * @property {Promise<import("./api.js").Job>} started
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
 * @param {(button: HTMLButtonElement) => Task} begin
 */
export function runs(form, log, begin) {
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

  form.addEventListener("submit", async (submission) => {
    submission.preventDefault();
    const start = submission.submitter;
    if (!(start instanceof HTMLButtonElement)) return;
    try {
      const { started, summarise, hear } = begin(start);
      const { id } = await started;
      cancel.onclick = () => call("DELETE", `/jobs/${id}`).catch(fail);
      setRunning(true, start);
      status.textContent = "Waiting for its turn…";
      log?.replaceChildren();
      const job = await follow(id, (event) => {
        const share = event.event === "transfer" ? `${event.what}: ${Math.floor((100 * event.done) / Math.max(event.total, 1))}%` : null;
        status.textContent = hear?.(event) ?? share ?? "Running…";
        if (log && (event.event === "note" || event.event === "console")) print(log, event.text, event.event);
      });
      await refresh();
      if (job.error) fail(job.error.message);
      else status.textContent = job.state === "done" ? summarise(job.result) : "Cancelled.";
      // A catalogued regression has its diffs now.
      if (job.state === "done" && !document.querySelector(".reduce")) status.append(" ", Object.assign(create("a", "Show its diffs"), { href: "" }));
    } catch (error) {
      fail(error);
    }
    setRunning(false, start);
  });
}
