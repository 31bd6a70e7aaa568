// Calls to the API.

import { element } from "./page.js";

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {"queued" | "running" | "done" | "failed" | "cancelled"} state
 * @property {{kind: string, regression?: string, of?: string}} request
 * @property {any} result
 * @property {{message: string} | null} error
 *
 * @typedef {{event: "note" | "console", text: string}
 *   | {event: "transfer", what: string, done: number, total: number}
 *   | {event: "mining", progress: {project: string, funnel: {candidates: number, pending: number, regressions: number}}}
 *   | {event: "reducing", units: number, number: number, step: Step}
 *   | {event: "repeating", version: string, counts: {runs: number, failures: number}, most: number}
 *   | {event: "found", id: string}} JobEvent
 *
 * @typedef {{kept: [number, number][], effect: string}} Step
 */

/**
 * Asks for a token if the server wants one. Throws an error that can be shown as it is.
 * @param {string} method
 * @param {string} path below `/api/v1`
 * @param {string | Blob} [body] JSON, or a file
 * @returns {Promise<Response>}
 */
export async function send(method, path, body) {
  const token = sessionStorage.getItem("token");
  const type = body instanceof Blob ? "application/octet-stream" : "application/json";
  const headers = { "Content-Type": type, ...(token ? { Authorization: `Bearer ${token}` } : {}) };
  const response = await fetch(`/api/v1${path}`, { method, headers, body }).catch(() => {
    throw new Error("the server does not answer; check that it is still running");
  });
  const isRetried = response.status === 401 && (await signIn((await response.clone().json()).detail));
  return isRetried ? send(method, path, body) : response;
}

/**
 * As `send`, for an answer in JSON that has to be a success.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  const response = await send(method, path, body instanceof Blob ? body : JSON.stringify(body));
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/**
 * @param {string} reason
 * @returns {Promise<boolean>} whether a token was given
 */
export async function signIn(reason) {
  const dialog = element("#sign-in", HTMLDialogElement);
  element("p", HTMLElement, dialog).textContent = `${reason}.`;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  const input = element("input", HTMLInputElement, dialog);
  const token = input.value.trim();
  input.value = "";
  if (!dialog.returnValue) return false;
  sessionStorage.setItem("token", token);
  dispatchEvent(new Event("signin"));
  return true;
}

/**
 * Hands over a job's events until it has finished. The browser reconnects by itself.
 * @param {string} id
 * @param {(event: JobEvent) => void} onEvent
 * @returns {Promise<Job>}
 */
export function follow(id, onEvent) {
  const source = new EventSource(`/api/v1/jobs/${id}/events`);
  return new Promise((resolve, reject) => {
    source.addEventListener("message", (message) => onEvent(JSON.parse(message.data)));
    source.addEventListener("end", (message) => {
      source.close();
      resolve(JSON.parse(message.data));
    });
    source.addEventListener("error", () => {
      if (source.readyState === EventSource.CLOSED) reject(new Error("the server no longer knows the job; try again"));
    });
  });
}
