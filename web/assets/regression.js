// The page of a regression: rerunning and downloading it, trying a patch, and the Copy buttons.

import "./annotate.js";
import "./reduce.js";
import { call, send } from "./api.js";
import { regression, runs } from "./jobs.js";
import { element, reason } from "./page.js";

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
 * @param {Record<string, {verdict: string, as_recorded: boolean, inconclusive: boolean}>} result
 * @returns {string} a summary
 */
function showVerdicts(result) {
  let allAgree = true;
  for (const version of document.querySelectorAll("[data-version]")) {
    const outcome = result[version.getAttribute("data-version") ?? ""];
    if (!outcome) continue;
    const { verdict, as_recorded: agrees, inconclusive } = outcome;
    const output = element("output", HTMLOutputElement, version);
    output.textContent = agrees ? `Rerun: ${verdict}` : inconclusive ? "The race stayed hidden" : `Rerun differs: ${verdict}`;
    output.className = agrees ? "agrees" : "differs";
    allAgree &&= agrees;
  }
  if (!allAgree && Object.values(result).every((outcome) => outcome.as_recorded || outcome.inconclusive)) return "Done. The race did not show; run it again.";
  return allAgree ? "Done. It behaves as recorded." : "Done. It differs from the record; see the console.";
}

const run = element("#run", HTMLFormElement);
const rerun = () => {
  for (const output of document.querySelectorAll("output")) output.textContent = "";
  return call("POST", `${regression}/runs`, { at: element("[name=at]", HTMLSelectElement, run).value });
};
runs(run, element("#console", HTMLElement), rerun, { run: { summarise: showVerdicts } });

const grade = element("#grade", HTMLFormElement);
const tryPatch = () => call("POST", `${regression}/grades`, { patch: element("textarea", HTMLTextAreaElement, grade).value });
runs(grade, element("#try .console", HTMLElement), tryPatch, { grade: { summarise: ({ outcome, detail }) => `${GRADES[outcome] ?? outcome}: ${detail}` } });

// A catalogued regression is verified first. That may need a token, which a link cannot send, and may fail.
const download = element("#download", HTMLAnchorElement);
download.addEventListener("click", async (click) => {
  if (!download.hasAttribute("data-unverified")) return;
  click.preventDefault();
  const status = element(".status", HTMLElement, run);
  status.textContent = "Cloning the project and verifying the regression. This can take minutes…";
  try {
    const response = await send("GET", `${regression}/package`);
    if (!response.ok) throw new Error((await response.json()).detail);
    await response.body?.cancel();
    status.textContent = "Verified.";
    download.removeAttribute("data-unverified");
    download.click();
  } catch (error) {
    status.textContent = `It could not be packed: ${reason(error)}.`;
  }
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
