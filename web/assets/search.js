// Results while typing, and regressions appearing as they are mined. The page works without it.

import "./catalogue.js";
import { call, follow } from "./api.js";
import { progressOf } from "./jobs.js";
import { catchUp, each } from "./live.js";
import { element } from "./page.js";
import { Status } from "./status.js";

/** Proxies refuse a longer address. */
const LONGEST_ADDRESS = 7000;
/** A search that has been looked at for this long is one that Back returns to. */
const SETTLED_MS = 1500;

const form = element("#search", HTMLFormElement);
const query = element("[name=q]", HTMLInputElement, form);
const sort = element("[name=sort]", HTMLSelectElement, form);
const results = element("#results", HTMLElement);
let typing = 0;
/** From when on the next search is a new entry of the history. Until then it replaces the last, as while typing. */
let settled = 0;

async function show() {
  results.ariaBusy = "true";
  await catchUp();
  results.ariaBusy = null;
  element("#announcement", HTMLElement).textContent = results.querySelector("#count")?.textContent ?? "";
}

/** @param {boolean} isFinal whether it was asked for, and is not only what has been typed so far */
function search(isFinal) {
  clearTimeout(typing);
  const parameters = new URLSearchParams();
  if (query.value) parameters.set("q", query.value);
  if (sort.selectedIndex > 0) parameters.set("sort", sort.value);
  const address = new URL(parameters.size > 0 ? `/?${parameters}` : "/", location.href).href;
  // The server shortens a stack trace, and leads to its address.
  if (address.length > LONGEST_ADDRESS) return form.submit();
  if (address !== location.href && Date.now() >= settled) history.pushState(null, "", address);
  else history.replaceState(null, "", address);
  settled = isFinal ? 0 : Date.now() + SETTLED_MS;
  show();
}

query.addEventListener("input", () => {
  clearTimeout(typing);
  typing = window.setTimeout(search, 150, false);
});
sort.addEventListener("change", () => search(true));
form.addEventListener("submit", (submission) => {
  submission.preventDefault();
  search(true);
});
addEventListener("popstate", () => {
  clearTimeout(typing);
  const parameters = new URLSearchParams(location.search);
  query.value = parameters.get("q") ?? "";
  sort.value = parameters.get("sort") ?? sort.options[0].value;
  settled = 0;
  show();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  query.select();
  query.focus();
});

// On a narrow screen the filters stand above the results, and start folded.
const narrow = matchMedia("(max-width: 860px)");
each("#filters", HTMLDetailsElement, (filters) => {
  filters.open = !narrow.matches;
  narrow.onchange = () => (filters.open = !narrow.matches);
});

async function followMining() {
  const activity = element("#activity", HTMLElement);
  const status = new Status(activity);
  /** @type {import("./api.js").Job[]} */
  const jobs = await call("GET", "/jobs");
  for (const job of jobs.filter(({ request }) => request.kind === "mine")) {
    activity.hidden = false;
    status.working("Mining. Regressions appear here as they are found.");
    const { error } = await follow(job, {
      hear: (event) => {
        if (event.event === "found") catchUp();
        const progress = progressOf(event);
        if (progress) status.working(...progress);
      },
    });
    if (error) status.ended({ text: `Mining failed: ${error.message}`, tone: "bad" });
    activity.hidden = !error;
    await catchUp();
  }
}

followMining().catch(() => (element("#activity", HTMLElement).hidden = true));
