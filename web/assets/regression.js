// The page of a regression: rerunning it, trying a patch, and the Copy buttons.

import "./annotate.js";
import "./reduce.js";
import { call } from "./api.js";
import { regression, runs } from "./jobs.js";
import { element } from "./page.js";

const SHOWS_BUG = ["fail", "hang", "crash", "flaky"];
/** @type {Record<string, string>} */
const GRADES = {
  "does-not-apply": "It does not apply",
  "does-not-compile": "It does not compile",
  "still-fails": "The test still fails",
  "breaks-others": "It breaks other tests",
  hangs: "A test hangs",
  fixes: "It fixes the bug",
};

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

const run = element("#run", HTMLFormElement);
runs(run, element("#console", HTMLElement), () => {
  for (const output of document.querySelectorAll("output")) output.textContent = "";
  const started = call("POST", `${regression}/runs`, { at: element("[name=at]", HTMLSelectElement, run).value });
  return { started, summarise: showVerdicts };
});

const grade = element("#grade", HTMLFormElement);
runs(grade, element("#try .console", HTMLElement), () => ({
  started: call("POST", `${regression}/grades`, { patch: element("textarea", HTMLTextAreaElement, grade).value }),
  summarise: ({ outcome, detail }) => `${GRADES[outcome] ?? outcome}: ${detail}`,
}));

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
