// Keeps an open page current. It asks for itself again, and the server answers 304 while it would look the same.
import { hasTyping } from "./drafts.js";
import { $, NO_ANSWER } from "./page.js";

const SECONDS_BETWEEN_LOOKS = 4;
const SECONDS_TO_ANSWER = 20;
const tag = document.body.dataset.tag;
let timer;

const inUse = () => hasTyping() || $(".menu[open], [data-tick]:checked, main :is(input, select, textarea):focus");

function warn(text) {
  document.body.classList.toggle("outdated", Boolean(text));
  $("#outdated").hidden = !text;
  $("#outdated span").textContent = text;
}

export async function look() {
  clearTimeout(timer);
  if (!document.hidden) {
    const asked = { headers: { "If-None-Match": `"${tag}"` }, signal: AbortSignal.timeout(SECONDS_TO_ANSWER * 1000) };
    const response = await fetch(location.href, asked).catch(() => null);
    if ($("form[aria-busy], .leaving")) warn("");
    else if (response?.status === 304) warn("");
    else if (!response?.headers.has("ETag")) warn(`${NO_ANSWER} What you see may be out of date.`);
    else if (inUse()) warn("Something on this page has changed since you opened it. Reloading keeps your typing.");
    else return location.reload();
  }
  clearTimeout(timer);
  timer = setTimeout(look, SECONDS_BETWEEN_LOOKS * 1000);
}

// Back can bring a page out of the browser's memory, as it was.
addEventListener("pageshow", (event) => event.persisted && location.reload());
$("#outdated button").onclick = () => location.reload();
if (tag) {
  timer = setTimeout(look, SECONDS_BETWEEN_LOOKS * 1000);
  document.addEventListener("visibilitychange", look);
  addEventListener("focus", look);
}
