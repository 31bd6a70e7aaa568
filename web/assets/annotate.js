// Buttons and forms with a `data-kind` add an annotation of that kind.

import { call } from "./api.js";
import { onClick, onSubmit } from "./controls.js";
import { catchUp } from "./live.js";
import { regression } from "./subject.js";

/** @type {(remark: object) => Promise<unknown>} */
const annotate = (remark) => call("POST", `${regression}/annotations`, remark);

onClick("[data-kind]", async (button) => {
  const { kind, tag, doubt, path, lines = "" } = button.dataset;
  const [oldStart, oldCount, newStart, newCount] = lines.split(" ").map(Number);
  const change = { path, old: { start: oldStart, count: oldCount }, new: { start: newStart, count: newCount } };
  await annotate(tag || doubt ? { kind, tag, doubt } : { kind, of: button.closest("[data-of]")?.getAttribute("data-of"), change });
  await catchUp();
});

onSubmit("form[data-kind]", async (form) => {
  const remark = () => ({ kind: form.dataset.kind, ...Object.fromEntries(new FormData(form)) });
  const sent = remark();
  await annotate(sent);
  // What has been typed meanwhile stays.
  if (JSON.stringify(remark()) === JSON.stringify(sent)) form.reset();
  await catchUp();
});
