// Forms that start a job, with its status, its console and Cancel.

import { call, follow } from "./api.js";
import { act } from "./controls.js";
import { catchUp } from "./live.js";
import { recall, remember } from "./memory.js";
import { complain, counted, create, element, reason } from "./page.js";
import { Status } from "./status.js";

/** @import { Job, JobEvent } from "./api.js" */
/** @import { Outcome } from "./status.js" */

const CONSOLE_LINES = 5000;

/**
 * @typedef {object} JobKind
 * @property {() => Promise<Job>} start
 * @property {(result: any) => Outcome | Promise<Outcome>} conclude
 * @property {(event: JobEvent) => string | undefined} [hear] may give a status
 * @property {() => string} [input] what the result depends on. The result is shown for as long as that stays the same,
 *   also after a reload.
 */

/** The jobs that were under way when the page was opened. @type {Promise<Job[]> | undefined} */
let unfinished;

/** @type {(isWanted: (request: Job["request"]) => boolean) => Promise<Job | undefined>} */
export async function underWay(isWanted) {
  unfinished ??= call("GET", "/jobs").catch(() => []);
  return (await unfinished).find(({ request }) => isWanted(request));
}

/**
 * What an event says of how far its job is.
 * @param {JobEvent} event
 * @returns {[text: string, share?: number] | undefined}
 */
export function progressOf(event) {
  switch (event.event) {
    case "note":
      return [event.text];
    case "transfer":
      return event.done < event.total ? [`${event.what}: ${Math.floor((100 * event.done) / event.total)}%…`, event.done / event.total] : ["Running…"];
    case "repeating":
      return [`Running ${event.version}: ${counted(event.counts.failures, "failure")} in ${counted(event.counts.runs, "run")}…`, event.most ? event.counts.runs / event.most : undefined];
    case "mining": {
      const { candidates, pending, regressions } = event.progress.funnel;
      const done = candidates - pending;
      return [`Mining ${event.progress.project}: ${done} of ${counted(candidates, "commit")} tried, ${counted(regressions, "regression")} found…`, done / candidates || undefined];
    }
    default:
      return undefined;
  }
}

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
 * Shows a job until it has finished.
 * @param {HTMLFormElement} form
 * @param {Status} status
 * @param {Job} job
 * @param {JobKind} kind
 * @returns {Promise<Outcome>}
 */
async function watch(form, status, job, kind) {
  const cancel = element("[name=cancel]", HTMLButtonElement, form);
  const log = element(".console", HTMLElement, form);
  let hasNews = false;
  cancel.onclick = () => call("DELETE", `/jobs/${job.id}`).catch(complain);
  cancel.hidden = false;
  const { state, result, error } = await follow(job, {
    see: (now) => hasNews || status.working(now === "queued" ? "Waiting for its turn…" : "Running…"),
    rewind: () => {
      hasNews = false;
      log.replaceChildren();
    },
    hear: (event) => {
      const own = kind.hear?.(event);
      const [text, share] = own ? [own] : (progressOf(event) ?? []);
      if (text || !hasNews) status.working(text ?? "Running…", share);
      hasNews = true;
      if (event.event === "note" || event.event === "console") print(log, event.text, event.event);
    },
  }).finally(() => {
    if (document.activeElement === cancel) element("[name=start]", HTMLElement, form).focus();
    cancel.hidden = true;
  });
  await catchUp();
  if (error) throw new Error(error.message);
  return state === "done" ? kind.conclude(result) : { text: "Cancelled." };
}

/**
 * Sets up a form that has the template macro `job`.
 * @param {HTMLFormElement} form
 * @param {Record<string, JobKind>} kinds by the `kind` of their requests, which is also the value of their buttons
 * @param {Promise<Job | undefined>} [earlier] a job that the form is to show from the start
 */
export function runs(form, kinds, earlier) {
  const status = new Status(form);
  const log = element(".console", HTMLElement, form);
  const key = `job ${location.pathname} ${form.id}`;
  /** Whether the result on the page no longer belongs to the form's input. */
  let isStale = () => false;
  const clear = () => {
    status.clear();
    log.hidden = true;
    log.replaceChildren();
  };

  /** @type {(kind: JobKind, find: () => Promise<Job>) => Promise<void>} */
  const show = (kind, find) =>
    act(form, async () => {
      const input = kind.input?.();
      isStale = () => false;
      clear();
      try {
        const job = await find();
        remember(key, kind.input && { id: job.id, kind: job.request.kind, input });
        status.ended(await watch(form, status, job, kind));
      } catch (error) {
        status.ended({ text: `It could not run: ${reason(error)}`, tone: "bad" });
      }
      isStale = () => kind.input?.() !== input;
      if (!isStale()) return;
      clear();
      status.ended({ text: "This was changed while it ran, so its result is not shown. Start it again." });
    });

  form.addEventListener("submit", (submission) => {
    submission.preventDefault();
    const kind = kinds[submission.submitter?.getAttribute("value") ?? ""];
    if (kind) show(kind, kind.start);
  });
  for (const type of ["input", "refresh"]) addEventListener(type, () => isStale() && clear());

  const last = recall(key);
  const own = last && kinds[last.kind]?.input?.() === last.input ? call("GET", `/jobs/${last.id}`).catch(() => undefined) : undefined;
  Promise.all([earlier, own]).then(([shared, remembered]) => {
    const job = shared ?? remembered;
    if (job) show(kinds[job.request.kind], async () => job);
  }, complain);
}
