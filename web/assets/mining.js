// The mining dashboard: its buttons, and keeping it up to date.

import { call } from "./api.js";
import { complain, element, reason, refresh } from "./page.js";

const INTERVAL_MS = 1000;

const form = element("#add", HTMLFormElement);
const sources = element("[name=sources]", HTMLTextAreaElement, form);

/** Those that are refused stay in the box. */
async function add() {
  const { since, until, budget, all_refs: allRefs, quick } = Object.fromEntries(new FormData(form));
  const limits = { since, until, budget, all_refs: Boolean(allRefs), quick: Boolean(quick) };
  const waiting = sources.value.split("\n").map((line) => line.trim()).filter((line) => line && !line.startsWith("#"));
  for (const [place, source] of waiting.entries()) {
    await call("POST", "/projects", { source, ...limits }).catch((error) => {
      throw new Error(`cannot add ${source}: ${reason(error)}`);
    });
    sources.value = waiting.slice(place + 1).join("\n");
    await refresh();
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  add().catch(complain);
});
sources.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  form.requestSubmit();
});

const projects = element("#projects", HTMLElement);
projects.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const { action, source } = target.dataset;
  const path = target.closest("[data-path]")?.getAttribute("data-path") ?? "";
  const sent = source ? call("POST", "/projects", { source }) : action === "remove" ? call("DELETE", path) : call("POST", `${path}/${action}`);
  sent.then(refresh).catch(complain);
});

let isOffline = false;
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
  // A button that is swapped while it is pressed would lose its click.
  if (document.hidden || projects.matches(":active")) continue;
  try {
    await refresh();
    if (isOffline) element("#message", HTMLElement).textContent = "";
    isOffline = false;
  } catch (error) {
    if (!isOffline) complain(error);
    isOffline = true;
  }
}
