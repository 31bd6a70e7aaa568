// Buttons and forms with a `data-kind` add an annotation of that kind.

import { call } from "./api.js";
import { regression } from "./jobs.js";
import { complain, refresh } from "./page.js";

/** Those on their way to the server. @type {Set<string>} */
const pending = new Set();

/**
 * @param {object} remark
 * @returns {Promise<boolean>} false for the second of a double click
 */
async function annotate(remark) {
  const key = JSON.stringify(remark);
  if (pending.has(key)) return false;
  pending.add(key);
  try {
    await call("POST", `${regression}/annotations`, remark);
    await refresh();
    return true;
  } finally {
    pending.delete(key);
  }
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement) || !target.dataset.kind || target.ariaDisabled) return;
  const { kind, tag, doubt, path, lines = "" } = target.dataset;
  const [oldStart, oldCount, newStart, newCount] = lines.split(" ").map(Number);
  const change = { path, old: { start: oldStart, count: oldCount }, new: { start: newStart, count: newCount } };
  annotate(tag || doubt ? { kind, tag, doubt } : { kind, of: target.closest("[data-of]")?.getAttribute("data-of"), change }).catch(complain);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.dataset.kind) return;
  event.preventDefault();
  annotate({ kind: form.dataset.kind, ...Object.fromEntries(new FormData(form)) }).then((isStored) => isStored && form.reset(), complain);
});
