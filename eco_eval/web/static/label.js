// The labelling page's keys, the labeller's name, and what it says when the judge has been taught.
import { $ } from "./page.js";

document.addEventListener("keydown", (event) => {
  // A key that is held down, or pressed while a label is on its way, would label an output that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input") || $("form[aria-busy=true]")) return;
  $(`[data-press="${CSS.escape(event.key.toLowerCase())}"]`)?.click();
});

// The server reads the name from a cookie, to give each person other outputs. The form without a name box forgets it.
$("#labeller").onsubmit = (event) => {
  event.preventDefault();
  const name = event.target.elements.by?.value.trim() ?? "";
  document.cookie = `eco_eval_labeller=${encodeURIComponent(name)}; path=/; max-age=31536000; samesite=lax`;
  location.reload();
};

// Each output starts at the top of the page, however far down the last one was read.
history.scrollRestoration = "manual";

$("#learn")?.addEventListener("answered", ({ detail: [outcome] }) => {
  const next = outcome.adopted ? "The judge has changed: run the evaluation again to use it." : "The judge stays as it is.";
  const notice = { textContent: `${outcome.reason} ${next}`, className: `notice ${outcome.adopted ? "good" : "info"}`, hidden: false };
  Object.assign($("#learned"), notice);
});
