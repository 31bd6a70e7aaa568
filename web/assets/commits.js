// Mining one commit from the page that says what became of it.

import { call } from "./api.js";
import { runs, underWay } from "./jobs.js";
import { each } from "./live.js";

each("#explain", HTMLFormElement, (form) => {
  const { project, commit } = form.dataset;
  const explain = { start: () => call("POST", `/projects/${project}/commits/${commit}`), conclude: () => ({ text: "Done." }) };
  runs(form, { explain }, underWay((request) => request.kind === "explain" && request.commit === commit));
});
