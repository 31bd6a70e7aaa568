// What every page does. It runs before the page's own script.

import "./live.js";
import "./controls.js";
import "./drafts.js";
import "./session.js";

for (const link of document.querySelectorAll(".site nav a")) {
  if (link.getAttribute("href") === `/${location.pathname.split("/")[1]}`) link.setAttribute("aria-current", "page");
}
