// Loading the catalogue, and fetching the diffs and files of its entries.

import { call } from "./api.js";
import { onClick } from "./controls.js";
import { runs, underWay } from "./jobs.js";
import { catchUp, each } from "./live.js";
import { counted } from "./page.js";
import { listing } from "./status.js";

onClick("#load-catalogue", async () => {
  await call("POST", "/imports/catalogue");
  await catchUp();
});

each("#fetch", HTMLFormElement, (form) => {
  /** A tab that had nothing to show has not loaded its own script. */
  const needsReload = form.closest("#unfetched") !== null;
  /** @type {import("./jobs.js").JobKind} */
  const fetching = {
    start: () => call("POST", "/fetches", { q: form.dataset.query }),
    input: () => form.dataset.query ?? "",
    conclude: (/** @type {{fetched: string[], failed: {ids: string[], reason: string}[]}} */ { fetched, failed }) => {
      if (needsReload && fetched.length > 0) location.reload();
      const details = listing("Not fetched", failed.map(({ ids, reason }) => `${counted(ids.length, "regression")}: ${reason}`));
      return { text: `Fetched ${counted(fetched.length, "regression")}.`, tone: failed.length > 0 ? "bad" : "good", details };
    },
  };
  runs(form, { fetch: fetching }, underWay((request) => request.kind === "fetch" && request.query === form.dataset.query));
});
