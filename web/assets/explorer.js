// Sends the request that an operation's form describes, and shows the answer.

import { send } from "./api.js";
import { create, element, reason } from "./page.js";

const MAX_CHARS = 200_000;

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

/** @param {Response} response */
async function textOf(response) {
  const type = response.headers.get("Content-Type") ?? "";
  if (/json$/.test(type)) return JSON.stringify(await response.json(), null, 2);
  return /^text|jsonl|octet/.test(type) ? response.text() : `${(await response.blob()).size} bytes of ${type}. Save them with curl -o FILE.`;
}

for (const form of document.forms) {
  const method = form.dataset.method;
  if (!method) continue;
  const [status, output] = [element(".status", HTMLElement, form), element("pre", HTMLElement, form)];
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const file = form.querySelector("[type=file]");
    const body = file instanceof HTMLInputElement ? file.files?.[0] : form.querySelector("textarea")?.value;
    const path = pathOf(form);
    const data = typeof body === "string" ? ["--json", quoted(body)] : body ? ["--data-binary", quoted(`@${body.name}`)] : [];
    const command = ["curl", ...(method === "GET" ? [] : ["-X", method]), quoted(`${location.origin}/api/v1${path}`), ...data];
    status.textContent = "Waiting…";
    try {
      const response = await send(method, path, body);
      const text = await textOf(response);
      status.textContent = `${response.status} ${response.statusText}`;
      output.replaceChildren(create("div", command.join(" "), "note"), text.length > MAX_CHARS ? `${text.slice(0, MAX_CHARS)}…` : text);
      output.hidden = false;
    } catch (error) {
      status.textContent = `It could not be sent: ${reason(error)}.`;
    }
  });
}
