// The token for a server that asks for one. It is kept until the tab closes.

import { element, prose } from "./page.js";

const NEEDED = "Running, mining, importing and annotating need a token. The server's operator issues them with `regminer token`.";
const REFUSED = "That token is unknown or revoked. Check it, or ask the server's operator for another.";

export const token = () => sessionStorage.getItem("token");

/** @param {string | null} secret */
export function setToken(secret) {
  if (secret) sessionStorage.setItem("token", secret);
  else sessionStorage.removeItem("token");
  dispatchEvent(new Event("token"));
}

/** The open dialog, whose answer goes to all who ask meanwhile. @type {Promise<boolean> | null} */
let asking = null;

/** @param {string} why */
async function ask(why) {
  const dialog = element("#sign-in", HTMLDialogElement);
  const input = element("input", HTMLInputElement, dialog);
  element("p", HTMLElement, dialog).replaceChildren(...prose(why));
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  asking = null;
  if (dialog.returnValue) setToken(input.value.trim());
  input.value = "";
  return Boolean(dialog.returnValue);
}

/**
 * @param {boolean} wasRefused whether the server has just refused another
 * @returns {Promise<boolean>} whether one was given
 */
export const askForToken = (wasRefused) => (asking ??= ask(wasRefused ? REFUSED : NEEDED));
