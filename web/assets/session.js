// The button that signs in and out. It names whom the server takes the user for.

import { call } from "./api.js";
import { onClick } from "./controls.js";
import { element } from "./page.js";
import { askForToken, setToken, token } from "./token.js";

/** How soon a revoked token is noticed on a page that is left alone. */
const INTERVAL_MS = 10_000;

const button = element("#session", HTMLButtonElement);

/** @returns {Promise<boolean>} whether the user may do more than read */
export async function checkSession() {
  const sent = token();
  const { needs_token: needsToken, author } = await call("GET", "/session");
  if (token() !== sent) return checkSession();
  button.hidden = !needsToken;
  button.textContent = author ? `Sign out ${author}` : "Sign in";
  if (sent && !author) setToken(null);
  return Boolean(author);
}

// Without an answer, the first request that needs a token asks for it.
const show = () => checkSession().catch(() => {});

onClick("#session", async () => {
  if (token()) return setToken(null);
  for (let wasRefused = false; (await askForToken(wasRefused)) && !(await checkSession()); ) wasRefused = true;
});
addEventListener("token", show);
addEventListener("focus", () => token() && show());
setInterval(() => token() && !document.hidden && show(), INTERVAL_MS);
show();
