// Calls to the API.

import { PATIENCE_MS, Unreachable, reach, untilOnline } from "./connection.js";
import { pause } from "./page.js";
import { askForToken, setToken, token } from "./token.js";

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {"queued" | "running" | "done" | "failed" | "cancelled"} state
 * @property {{kind: string, regression?: string, query?: string, of?: string, project?: string, commit?: string}} request
 * @property {any} result
 * @property {{message: string} | null} error
 *
 * @typedef {{event: "note" | "console", text: string}
 *   | {event: "transfer", what: string, done: number, total: number}
 *   | {event: "mining", progress: {project: string, funnel: {candidates: number, pending: number, regressions: number}}}
 *   | {event: "reducing", units: number, number: number, step: Step}
 *   | {event: "repeating", version: string, counts: {runs: number, failures: number}, most: number | null}
 *   | {event: "found", id: string}} JobEvent
 *
 * @typedef {{kept: [number, number][], effect: string}} Step
 *
 * @typedef {object} Follower
 * @property {(event: JobEvent) => void} hear
 * @property {(state: "queued" | "running") => void} [see]
 * @property {() => void} [rewind] is called before the events come from their start, as they do again after an outage
 */

/** How often a job is asked whether it has started, and then whether its server is still there. */
const POLL_MS = { queued: 400, running: 5000 };

/** An answer that is not a success. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/**
 * Asks for a token if the server wants one. Throws an error that can be shown as it is.
 * @param {string} method
 * @param {string} path below `/api/v1`
 * @param {string | Blob} [body] JSON, or a file
 * @returns {Promise<Response>}
 */
export async function send(method, path, body) {
  const sent = token();
  const type = body instanceof Blob ? "application/octet-stream" : "application/json";
  const headers = { "Content-Type": type, ...(sent ? { Authorization: `Bearer ${sent}` } : {}) };
  const response = await reach(`/api/v1${path}`, { method, headers, body });
  if (response.status !== 401) return response;
  if (token() === sent) setToken(null);
  return token() || (await askForToken(sent !== null)) ? send(method, path, body) : response;
}

/** @param {Response} response */
async function answerOf(response) {
  // A proxy refuses in its own format.
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  throw new Refusal(response.status, answer?.detail ?? `the answer cannot be read, and has the status ${response.status}`);
}

/**
 * As `send`, for an answer in JSON that has to be a success.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  return answerOf(await send(method, path, body instanceof Blob ? body : JSON.stringify(body)));
}

/**
 * A job as it is now, or null once the server is back from an outage.
 * @param {string} id
 * @returns {Promise<Job | null>}
 */
async function look(id) {
  try {
    return await answerOf(await reach(`/api/v1/jobs/${id}`, { signal: AbortSignal.timeout(PATIENCE_MS) }));
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    await untilOnline();
    return null;
  }
}

/**
 * Hands over a job's events until it has finished, also across restarts of the server.
 * @param {Job} job
 * @param {Follower} follower
 * @returns {Promise<Job>}
 */
export async function follow({ id, state }, { hear, see, rewind }) {
  for (;;) {
    // A browser allows a host only six connections, so a tab that nobody sees gives up its own.
    while (document.hidden) await pause(POLL_MS.queued);
    const source = new EventSource(`/api/v1/jobs/${id}/events`);
    source.addEventListener("open", () => rewind?.());
    source.addEventListener("message", (message) => hear(JSON.parse(message.data)));
    /** The finished job, or null if the stream broke off. @type {Promise<Job | null>} */
    const end = new Promise((resolve) => {
      source.addEventListener("end", (message) => resolve(JSON.parse(message.data)));
      source.addEventListener("error", () => resolve(null));
    });
    end.then(() => source.close());
    try {
      for (let ended; ended !== null; ) {
        if (state === "queued" || state === "running") see?.(state);
        ended = await Promise.race([end, pause(POLL_MS[state === "queued" ? "queued" : "running"])]);
        if (ended) return ended;
        const now = await look(id);
        if (!now || document.hidden) break;
        state = now.state;
      }
    } finally {
      source.close();
    }
    await pause(POLL_MS.queued);
  }
}
