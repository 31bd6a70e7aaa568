// Results while typing, and regressions appearing as they are mined. The page works without it.

import { call, follow } from "./api.js";
import { element } from "./page.js";

/** Enough for the server to refuse the query with its limit, and few enough for an address. */
const LONGEST_SENT = 4097;

const form = element("#search", HTMLFormElement);
const query = element("[name=q]", HTMLInputElement, form);
const sort = element("[name=sort]", HTMLSelectElement, form);
const announcement = element("#announcement", HTMLElement);
let request = new AbortController();
let typing = 0;

/**
 * Swaps in the results of the server's own page, so that there is one renderer.
 * @param {string} address
 */
async function show(address) {
  request.abort();
  const { signal } = (request = new AbortController());
  const results = element("#results", HTMLElement);
  results.ariaBusy = "true";
  try {
    const response = await fetch(address, { signal, headers: { Accept: "text/html" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.querySelector("#results") ?? element("main", HTMLElement, page);
    results.replaceChildren(...fresh.childNodes);
    document.title = page.title;
    history.replaceState(null, "", address);
    announcement.textContent = results.querySelector("#count")?.textContent ?? "";
  } catch {
    if (signal.aborted) return;
    results.textContent = "The server does not answer. Check that it is still running, then search again.";
  }
  results.ariaBusy = "false";
}

function search() {
  const parameters = new URLSearchParams();
  if (query.value) parameters.set("q", query.value.slice(0, LONGEST_SENT));
  if (sort.selectedIndex > 0) parameters.set("sort", sort.value);
  return show(parameters.size > 0 ? `/?${parameters}` : "/");
}

query.addEventListener("input", () => {
  clearTimeout(typing);
  typing = window.setTimeout(search, 150);
});
sort.addEventListener("change", search);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === query) return;
  event.preventDefault();
  query.select();
  query.focus();
});

async function followMining() {
  const activity = element("#activity", HTMLElement);
  const status = element("p", HTMLElement, activity);
  const bar = element("progress", HTMLProgressElement, activity);
  /** @type {(text: string, done: number, total: number) => void} */
  const report = (text, done, total) => {
    status.textContent = text;
    if (done > 0) bar.value = done / total;
    else bar.removeAttribute("value");
  };
  /** @type {import("./api.js").Job[]} */
  const jobs = await call("GET", "/jobs");
  for (const job of jobs.filter(({ request }) => request.kind === "mine")) {
    activity.hidden = false;
    report("Mining. Regressions appear here as they are found.", 0, 0);
    const { error } = await follow(job.id, (event) => {
      if (event.event === "found") void show(location.href);
      if (event.event === "note") report(event.text, 0, 0);
      if (event.event === "transfer") report(event.what, event.done, event.total);
      if (event.event === "mining") {
        const { candidates, pending, regressions } = event.progress.funnel;
        const done = candidates - pending;
        report(`Mining ${event.progress.project}: ${done} of ${candidates} fixes tried, ${regressions} found`, done, candidates);
      }
    });
    if (error) {
      bar.hidden = true;
      status.textContent = `Mining failed: ${error.message}.`;
      return;
    }
    activity.hidden = true;
    await show(location.href);
  }
}

followMining().catch(() => (element("#activity", HTMLElement).hidden = true));
