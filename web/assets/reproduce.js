// The page that turns a bug report into tests. Its address names the job, so a reload loses nothing.

import { call } from "./api.js";
import { runs } from "./jobs.js";
import { element } from "./page.js";

const form = element("#reproduce", HTMLFormElement);

async function begin() {
  const { samples, with_class: withClass, repair, lone, ...texts } = Object.fromEntries(new FormData(form));
  const manner = { samples: Number(samples), with_class: Boolean(withClass), repair: Boolean(repair), threshold: lone ? 0 : null };
  const job = await call("POST", "/reproductions", { ...texts, ...manner });
  history.replaceState(null, "", `?job=${job.id}`);
  return job;
}

/** @type {(result: {selected: boolean}) => string} */
const summarise = ({ selected }) => (selected ? "Done. The best-ranked test is first." : "Done. No test was selected.");
runs(form, element(".console", HTMLElement), begin, { reproduce: { summarise } });
