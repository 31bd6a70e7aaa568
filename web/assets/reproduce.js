// The page that turns a bug report into tests. Its address names the job, so a reload loses nothing.

import { call } from "./api.js";
import { forgetDraft } from "./drafts.js";
import { runs } from "./jobs.js";
import { catchUp } from "./live.js";
import { complain, element } from "./page.js";
import { checkSession } from "./session.js";

const form = element("#reproduce", HTMLFormElement);
const jobId = new URLSearchParams(location.search).get("job");

/** Whether the form holds a report of its own, which that of the address must not mix with. */
let hasStarted = false;

async function start() {
  hasStarted = true;
  const { samples, with_class: withClass, repair, again, lone, ...texts } = Object.fromEntries(new FormData(form));
  const manner = { samples: Number(samples), with_class: Boolean(withClass), repair: Boolean(repair), again: Boolean(again), threshold: lone ? 0 : null };
  const job = await call("POST", "/reproductions", { ...texts, ...manner });
  forgetDraft(form);
  history.replaceState(null, "", `?job=${job.id}`);
  // This takes the tests of the last report away.
  await catchUp();
  return job;
}

/** Puts the job's report back, as the form's defaults, so that what has been typed since stays. Reading it needs a token. */
async function restore() {
  if (!jobId || hasStarted || !(await checkSession())) return;
  const bug = await call("GET", `/reproductions/${jobId}`);
  for (const [name, value] of Object.entries({ ...bug, lone: bug.threshold === 0 })) {
    const field = form.elements.namedItem(name);
    if (field && value !== null) Object.assign(field, typeof value === "boolean" ? { defaultChecked: value } : { defaultValue: value });
  }
}

/** @type {(result: {selected: boolean}) => import("./status.js").Outcome} */
const conclude = ({ selected }) => (selected ? { text: "Done. The best-ranked test is first.", tone: "good" } : { text: "Done. No test was selected.", tone: "warn" });
runs(form, { reproduce: { start, conclude } }, jobId ? call("GET", `/jobs/${jobId}`) : undefined);
restore().catch(complain);
addEventListener("token", () => restore().catch(complain));
