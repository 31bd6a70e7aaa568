// Calls to the API, and what both pages share.

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {"queued" | "running" | "done" | "failed" | "cancelled"} state
 * @property {{kind: string}} request
 * @property {any} result
 * @property {{message: string} | null} error
 *
 * @typedef {{event: "note" | "console", text: string}
 *   | {event: "transfer", what: string, done: number, total: number}
 *   | {event: "mining", progress: {project: string, funnel: {candidates: number, pending: number, regressions: number}}}
 *   | {event: "found", id: string}} JobEvent
 */

/**
 * The element that a page is known to have.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} root
 * @returns {T}
 */
export function element(selector, type, root = document) {
  const found = root.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * Asks for a token if the server wants one. Throws an error that can be shown as it is.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`/api/v1${path}`, {
    method,
    headers: { "Content-Type": "application/json", ...(token ? { Authorization: `Bearer ${token}` } : {}) },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("the server does not answer; check that it still runs");
  });
  const answer = await response.json();
  if (response.ok) return answer;
  if (response.status === 401 && (await signIn(answer.detail))) return call(method, path, body);
  throw new Error(answer.detail);
}

/**
 * @param {string} reason
 * @returns {Promise<boolean>} whether a token was given
 */
async function signIn(reason) {
  const dialog = element("#sign-in", HTMLDialogElement);
  element("p", HTMLElement, dialog).textContent = `${reason}.`;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (!dialog.returnValue) return false;
  sessionStorage.setItem("token", element("input", HTMLInputElement, dialog).value.trim());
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
