// Run, with its console and Cancel, and the Copy buttons.

import { call, element, follow } from "./api.js";

const CONSOLE_LINES = 5000;
const SHOWS_BUG = ["fail", "hang", "crash", "flaky"];

const form = element("#run", HTMLFormElement);
const start = element("[name=start]", HTMLButtonElement, form);
const cancel = element("[name=cancel]", HTMLButtonElement, form);
const status = element("#run-status", HTMLElement);
const log = element("#console", HTMLElement);

/** @param {import("./api.js").JobEvent} event */
function print(event) {
  status.textContent = event.event === "transfer" ? `${event.what}: ${percent(event.done, event.total)}` : "Running…";
  if (event.event !== "note" && event.event !== "console") return;
  const line = document.createElement("div");
  line.className = event.event;
  line.textContent = event.text || "\n";
  log.hidden = false;
  log.append(line);
  if (log.childElementCount > CONSOLE_LINES) log.firstElementChild?.remove();
  requestAnimationFrame(() => (log.scrollTop = log.scrollHeight));
}

/** @type {(done: number, total: number) => string} */
const percent = (done, total) => `${Math.floor((100 * done) / Math.max(total, 1))}%`;

/**
 * @param {Record<string, {verdict: string}>} result
 * @returns {string} a summary
 */
function showVerdicts(result) {
  let allAgree = true;
  for (const version of document.querySelectorAll("[data-version]")) {
    const verdict = result[version.getAttribute("data-version") ?? ""]?.verdict;
    if (!verdict) continue;
    const agrees = version.classList.contains("bad") ? SHOWS_BUG.includes(verdict) : verdict === "pass";
    const output = element("output", HTMLOutputElement, version);
    output.textContent = agrees ? `Rerun: ${verdict}` : `Rerun differs: ${verdict}`;
    output.className = agrees ? "agrees" : "differs";
    allAgree &&= agrees;
  }
  return allAgree ? "Done. It behaves as recorded." : "Done. It differs from the record; see the console.";
}

/** @param {unknown} error */
function showError(error) {
  status.textContent = `It could not run: ${error instanceof Error ? error.message : error}.`;
}

/** @param {boolean} running */
function setRunning(running) {
  const hadFocus = document.activeElement === (running ? start : cancel);
  start.disabled = running;
  cancel.hidden = !running;
  if (hadFocus) (running ? cancel : start).focus();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    const at = element("[name=at]", HTMLSelectElement, form).value;
    const { id } = await call("POST", `/regressions/${form.dataset.regression}/runs`, { at });
    cancel.onclick = () => call("DELETE", `/jobs/${id}`).catch(showError);
    setRunning(true);
    status.textContent = "Starting…";
    log.replaceChildren();
    for (const output of document.querySelectorAll("output")) output.textContent = "";
    const job = await follow(id, print);
    if (job.error) showError(job.error.message);
    else status.textContent = job.state === "done" ? showVerdicts(job.result) : "Cancelled.";
  } catch (error) {
    showError(error);
  }
  setRunning(false);
});

for (const command of document.querySelectorAll(".command")) {
  const [code, button] = [element("code", HTMLElement, command), element("button", HTMLButtonElement, command)];
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages that are not served over TLS or from loopback.
      getSelection()?.selectAllChildren(code);
      button.textContent = "Ctrl-C";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
