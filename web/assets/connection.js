// Whether the server answers. While it does not, the page says so, and claims nothing about work under way.

import { element, pause } from "./page.js";

const RETRY_MS = 1000;
/** How long a request that asks for no work may take. */
export const PATIENCE_MS = 15_000;

export class Unreachable extends Error {
  constructor() {
    super("the server does not answer; check that it is still running");
  }
}

/** Ends when the server is back. @type {Promise<void> | null} */
let outage = null;

export const isOffline = () => outage !== null;
export const untilOnline = () => outage ?? Promise.resolve();

/**
 * The server's own answer, or null. A proxy answers for a server that has gone.
 * @param {string} address
 * @param {RequestInit} options
 */
async function attempt(address, options) {
  const response = await fetch(address, options).catch(() => null);
  const isOfProxy = response?.status === 503 ? !response.headers.has("Content-Security-Policy") : [502, 504].includes(response?.status ?? 0);
  return isOfProxy ? null : response;
}

/** @param {Promise<void> | null} present */
function setOutage(present) {
  outage = present;
  document.body.toggleAttribute("data-offline", isOffline());
  element("#offline", HTMLElement).textContent = isOffline() ? "The server does not answer, so this page may be out of date. Trying again…" : "";
  dispatchEvent(new Event("connection"));
}

async function awaitServer() {
  do await pause(RETRY_MS);
  while (!(await attempt("/api/v1/health", { signal: AbortSignal.timeout(PATIENCE_MS) })));
  setOutage(null);
}

/**
 * As `fetch`. Every request goes through here.
 * @param {string} address
 * @param {RequestInit} options
 */
export async function reach(address, options) {
  const response = await attempt(address, options);
  if (response) return response;
  if (!outage) setOutage(awaitServer());
  throw new Unreachable();
}
