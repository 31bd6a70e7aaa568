// Trying a patch on buggy.

import { call } from "./api.js";
import { runs } from "./jobs.js";
import { counted, create, element } from "./page.js";
import { listing } from "./status.js";
import { regression } from "./subject.js";

/** @type {Record<string, string>} */
const OUTCOMES = {
  "does-not-apply": "it does not apply",
  "does-not-compile": "it does not compile",
  "still-fails": "the test still fails",
  "breaks-others": "it breaks other tests",
  hangs: "a test hangs",
  fixes: "it fixes the bug",
};

/**
 * @param {{outcome: string, detail: string, failing: string[], ignored: string[], not_run: Record<string, string>}} grade
 * @returns {import("./status.js").Outcome}
 */
function conclude({ outcome, detail, failing, ignored, not_run: notRun }) {
  const verdict = OUTCOMES[outcome] ?? outcome;
  const isPartial = ignored.length > 0;
  return {
    text: isPartial ? `With ${counted(ignored.length, "file")} ignored, ${verdict}` : verdict[0].toUpperCase() + verdict.slice(1),
    tone: outcome !== "fixes" ? "bad" : isPartial ? "warn" : "good",
    details: [
      create("pre", detail, "bounded"),
      ...listing("Ignored, as only production code is patched", ignored),
      ...listing(counted(failing.length, "failing test"), failing),
      ...listing("Not run", Object.entries(notRun).map(([test, why]) => `${test}: ${why}`)),
    ],
  };
}

const form = element("#grade", HTMLFormElement);
const patch = element("textarea", HTMLTextAreaElement, form);
runs(form, { grade: { start: () => call("POST", `${regression}/grades`, { patch: patch.value }), input: () => patch.value, conclude } });
