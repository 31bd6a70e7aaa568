// The page of a regression: rerunning and downloading it, and the Copy buttons.

import "./annotate.js";
import "./catalogue.js";
import "./grade.js";
import "./reduce.js";
import { call } from "./api.js";
import { runs, underWay } from "./jobs.js";
import { each } from "./live.js";
import { element } from "./page.js";
import { regression, regressionId } from "./subject.js";

/**
 * @param {Record<string, {verdict: string, as_recorded: boolean, inconclusive: boolean}>} result
 * @returns {import("./status.js").Outcome}
 */
function showVerdicts(result) {
  for (const [version, { verdict, as_recorded: agrees, inconclusive }] of Object.entries(result)) {
    const output = element(`[data-version=${version}] output`, HTMLOutputElement);
    output.textContent = agrees ? `Rerun: ${verdict}` : inconclusive ? "The race stayed hidden" : `Rerun differs: ${verdict}`;
    output.className = agrees ? "agrees" : "differs";
  }
  const others = Object.values(result).filter((outcome) => !outcome.as_recorded);
  if (others.length === 0) return { text: "Done. It behaves as recorded.", tone: "good" };
  if (others.every((outcome) => outcome.inconclusive)) return { text: "Done. The race did not show; run it again.", tone: "warn" };
  return { text: "Done. It differs from the record; see the console.", tone: "bad" };
}

const form = element("#run", HTMLFormElement);
/** Whether the download was asked for on this page, and not only found under way. */
let wantsPackage = false;

/** @type {Record<string, import("./jobs.js").JobKind>} */
const kinds = {
  run: {
    start: () => {
      for (const output of document.querySelectorAll("output")) output.textContent = "";
      return call("POST", `${regression}/runs`, { at: element("[name=at]", HTMLSelectElement, form).value });
    },
    conclude: showVerdicts,
  },
  // A catalogued regression is verified first. That may need a token, take minutes, and fail.
  prepare: {
    start: () => {
      wantsPackage = true;
      return call("POST", `${regression}/package`);
    },
    conclude: () => {
      if (wantsPackage) element("a#download", HTMLAnchorElement).click();
      return { text: wantsPackage ? "The package is ready, and its download has begun." : "The package is ready.", tone: "good" };
    },
  },
};
runs(form, kinds, underWay((request) => request.kind in kinds && request.regression === regressionId));

each(".command", HTMLElement, (command) => {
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
});
