// Sends the request that an operation's form describes, and shows the answer.

import { send } from "./api.js";
import { onSubmit } from "./controls.js";
import { create, element, reason } from "./page.js";

const MAX_BYTES = 200_000;

/** @type {(text: string) => string} */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {HTMLFormElement} form */
function pathOf(form) {
  let path = (form.dataset.path ?? "").replace("/api/v1", "");
  const query = new URLSearchParams();
  for (const field of form.querySelectorAll("[name]")) {
    if (!(field instanceof HTMLInputElement || field instanceof HTMLSelectElement)) continue;
    if ("inPath" in field.dataset) path = path.replace(`{${field.name}}`, encodeURIComponent(field.value.trim()));
    else if (field.value) query.set(field.name, field.value);
  }
  return query.size > 0 ? `${path}?${query}` : path;
}

/** @param {Blob} answer */
async function textOf(answer) {
  const text = await answer.slice(0, MAX_BYTES).text();
  if (text.includes("\0") || /zstd|parquet/.test(answer.type)) return `${answer.size} bytes of ${answer.type}.`;
  if (answer.size > MAX_BYTES) return `${text}…`;
  return answer.type.endsWith("json") ? JSON.stringify(JSON.parse(text), null, 2) : text;
}

onSubmit("form[data-method]", async (form) => {
  const { method = "GET" } = form.dataset;
  const [status, output, save] = [element(".status", HTMLElement, form), element("pre", HTMLElement, form), element("[download]", HTMLAnchorElement, form)];
  const file = form.querySelector("[type=file]");
  const body = file instanceof HTMLInputElement ? file.files?.[0] : form.querySelector("textarea")?.value;
  const path = pathOf(form);
  const data = typeof body === "string" ? ["--json", quoted(body)] : body ? ["--data-binary", quoted(`@${body.name}`)] : [];
  const command = ["curl", ...(method === "GET" ? [] : ["-X", method]), quoted(`${location.origin}/api/v1${path}`), ...data];
  status.textContent = "Waiting…";
  status.dataset.tone = "";
  output.hidden = save.hidden = true;
  URL.revokeObjectURL(save.href);
  try {
    const response = await send(method, path, body);
    const answer = await response.blob();
    output.replaceChildren(create("div", command.join(" "), "note"), await textOf(answer));
    // Whatever it holds, it is never opened as a page of this site.
    save.href = URL.createObjectURL(answer.slice(0, answer.size, "application/octet-stream"));
    save.download = response.headers.get("Content-Disposition")?.match(/filename="(.+)"/)?.[1] ?? `answer.${answer.type.endsWith("json") ? "json" : "txt"}`;
    output.hidden = save.hidden = false;
    status.textContent = `${response.status} ${response.statusText}`;
    status.dataset.tone = response.ok ? "good" : "bad";
  } catch (error) {
    status.textContent = `It could not be sent: ${reason(error)}.`;
    status.dataset.tone = "bad";
  }
});
