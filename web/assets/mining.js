// The mining dashboard: adding repositories, and the buttons of each.

import { Refusal, call } from "./api.js";
import { onClick, onSubmit } from "./controls.js";
import { retype } from "./drafts.js";
import { catchUp } from "./live.js";
import { counted, create, element, prose, reason } from "./page.js";
import { Status } from "./status.js";

const adding = element("#add", HTMLFormElement);
const sources = element("[name=sources]", HTMLTextAreaElement, adding);
const status = new Status(adding);

/**
 * The limits that have been changed in a form, as the API names them.
 * @param {HTMLFormElement} form
 */
function changedLimits(form) {
  const changed = [...form.querySelectorAll("input")].filter((field) => field.value !== field.defaultValue || field.checked !== field.defaultChecked);
  return Object.fromEntries(changed.map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value.trim() || null]));
}

/** The path in the API of the project that a control belongs to. @type {(control: Element) => string} */
const pathOf = (control) => control.closest("[data-path]")?.getAttribute("data-path") ?? "";

/**
 * Starts a project with some of its options changed.
 * @param {Element} control
 * @param {object} changes
 */
async function startWith(control, changes) {
  await call("POST", "/projects", { ...(await call("GET", pathOf(control))), ...changes });
  await catchUp();
}

// Each line that is added leaves the box, so those that are refused stay to be corrected.
onSubmit("#add", async () => {
  const limits = changedLimits(adding);
  const lines = sources.value.split("\n").map((line) => line.trim()).filter((line) => line && !line.startsWith("#"));
  const wanted = [...new Set(lines)];
  const refusals = create("ul", "", "plain");
  let added = 0;
  for (const [place, source] of wanted.entries()) {
    status.working(`Adding \`${source}\`…`, place / wanted.length);
    try {
      await call("POST", "/projects?keep=true", { source, ...limits });
      added++;
      retype(sources, sources.value.split("\n").filter((line) => line.trim() !== source).join("\n"));
    } catch (error) {
      refusals.appendChild(create("li", "")).append("Cannot add ", create("code", source), ": ", ...prose(reason(error)));
      // The others would fare no better.
      if (!(error instanceof Refusal) || [401, 429].includes(error.status)) break;
    }
  }
  if (added === wanted.length) {
    // The limits were for these repositories.
    const rest = sources.value.trim();
    adding.reset();
    retype(sources, rest);
  }
  await catchUp();
  if (added === wanted.length) status.clear();
  else status.ended({ text: `Added ${added} of ${counted(wanted.length, "line")}. The rest is still in the box.`, tone: "bad", details: [refusals] });
});
sources.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  adding.requestSubmit();
});

onSubmit("form.limits", async (form) => {
  await startWith(form, changedLimits(form));
  form.reset();
});
onClick("[data-retry]", (button) => startWith(button, { retry: button.dataset.retry?.split(" ") }));
onClick("[data-source]", ({ dataset: { source } }) => call("POST", "/projects?keep=true", { source }).then(catchUp));
onClick("[data-action]", async (button) => {
  const { action } = button.dataset;
  await (action === "remove" ? call("DELETE", pathOf(button)) : call("POST", `${pathOf(button)}/${action}`));
  await catchUp();
});
