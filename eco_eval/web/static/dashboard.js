// Loads the other scripts, and adds keyboard shortcuts and small conveniences.
// The order matters: a draft is put back before the editor draws it.
import "./drafts.js";
import "./editor.js";
import "./forms.js";
import "./freshness.js";
import "./progress.js";
import { $, $$ } from "./page.js";

const chosen = $(".list [aria-current]");
if (chosen) chosen.closest("ol").scrollTop = chosen.offsetTop - chosen.closest("ol").clientHeight / 3;
const tab = $(".tabs [aria-current]");
if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - tab.parentElement.clientWidth / 3;

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") $(".menu[open] > summary")?.focus(), $(".menu[open]")?.removeAttribute("open");
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  const target = $(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  if (target.href) target.click();
  else target.focus();
});

document.addEventListener("click", (event) => {
  for (const menu of $$(".menu[open]")) if (!menu.contains(event.target)) menu.open = false;
});

// A bar at the top acknowledges a click at once, however long the next page takes. A download leaves the page as it is.
addEventListener("beforeunload", () => {
  document.body.classList.add("leaving");
  setTimeout(() => document.body.classList.remove("leaving"), 10000);
});

function countTicks() {
  const ticked = $$("[data-tick]:checked").length;
  $("#ticked").hidden = !ticked;
  $("#ticked b").textContent = `${ticked} ticked`;
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
  if (target.matches("[data-ticks-all]")) for (const box of $$("[data-tick]")) box.checked = target.checked;
  if (target.matches("[data-tick], [data-ticks-all]")) countTicks();
});
