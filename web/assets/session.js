// The site's navigation, and signing in to a server that asks for tokens.

import { call, signIn } from "./api.js";
import { complain, element } from "./page.js";

const button = element("#session", HTMLButtonElement);

async function show() {
  const { needs_token: needsToken, author } = await call("GET", "/session");
  button.hidden = !needsToken;
  button.textContent = author ? `Sign out ${author}` : "Sign in";
  button.onclick = async () => {
    sessionStorage.removeItem("token");
    let why = "running, mining, importing and annotating need a token from the server's operator";
    while (!author && (await signIn(why)) && !(await call("GET", "/session")).author) {
      why = "that token is unknown or revoked; check it, or ask the server's operator for another";
    }
    await show();
  };
}

addEventListener("signin", () => show().catch(complain));
// Without an answer, the first request that needs a token asks for it.
show().catch(() => (button.hidden = true));
for (const link of document.querySelectorAll(".site nav a")) {
  if (link.getAttribute("href") === location.pathname) link.setAttribute("aria-current", "page");
}
