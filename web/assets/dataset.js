// Importing a file.

import { call } from "./api.js";
import { element, reason, refresh } from "./page.js";

const form = element("#import", HTMLFormElement);
const status = element("[role=status]", HTMLElement, form);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  status.textContent = "Importing…";
  try {
    const { added, updated, kept } = await call("POST", "/imports", element("input", HTMLInputElement, form).files?.[0]);
    await refresh();
    status.textContent = `Added: ${added.length}. Updated: ${updated.length}. Known already: ${kept.length}.`;
  } catch (error) {
    status.textContent = `Nothing was imported: ${reason(error)}.`;
  }
});
