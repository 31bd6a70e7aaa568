// Importing a file.

import "./catalogue.js";
import { call } from "./api.js";
import { onSubmit } from "./controls.js";
import { catchUp } from "./live.js";
import { element, reason } from "./page.js";
import { Status } from "./status.js";

const form = element("#import", HTMLFormElement);
const status = new Status(form);

onSubmit("#import", async () => {
  const file = element("input", HTMLInputElement, form).files?.[0];
  status.working("Importing…");
  try {
    const { added, updated, kept } = await call("POST", "/imports", file);
    // A second press must not import the file again, and report that as having added nothing.
    form.reset();
    await catchUp();
    status.ended({ text: `Imported \`${file?.name}\`. Added: ${added.length}. Updated: ${updated.length}. Known already: ${kept.length}.`, tone: "good" });
  } catch (error) {
    status.ended({ text: `The import failed: ${reason(error)}`, tone: "bad" });
  }
});
form.addEventListener("change", () => form.hasAttribute("data-busy") || status.clear());
