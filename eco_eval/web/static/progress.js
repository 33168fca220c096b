// Follows the Dagster run behind a <div data-status="URL">, and looks at the page again when that run ends.
import { look } from "./freshness.js";
import { $, $$, askServer } from "./page.js";

function follow(panel) {
  const [bar, words, link, stop] = ["progress", "span", "a", "form"].map((tag) => $(tag, panel));
  let timer;
  let wasActive = false;

  function show(status) {
    const active = ["starting", "queued", "running"].includes(status.state);
    if (wasActive && !active) look();
    wasActive = active;
    const task = status.progress;
    const count = task?.total ? `: ${task.done.toLocaleString()} of ${task.total.toLocaleString()}` : "";
    words.textContent = {
      starting: "Starting…",
      queued: "Waiting to start",
      running: task ? task.note || task.label + count : "Running",
      failed: `The last run failed: ${status.error}`,
      canceled: "The last run was stopped. Running again resumes it.",
    }[status.state];
    words.className = status.state === "failed" ? "bad toned text" : "soft";
    if (task?.total) bar.value = task.done / task.total;
    else bar.removeAttribute("value");
    Object.assign(link, { href: status.run_url, hidden: !status.run_url });
    panel.hidden = ["idle", "finished"].includes(status.state);
    bar.hidden = !active;
    if (stop) stop.hidden = !active;
    for (const button of $$("[data-launches]")) button.disabled = active;
    wait(active ? 1000 : 5000);
  }

  function wait(milliseconds) {
    clearTimeout(timer);
    timer = setTimeout(poll, milliseconds);
  }

  async function poll() {
    const response = document.hidden || $("form[aria-busy]") ? null : await askServer(panel.dataset.status).catch(() => null);
    if (response?.ok) show(await response.json());
    else if (response && words.textContent === "Starting…") show({ state: "idle" });
    else wait(2000);
  }

  document.addEventListener("submit", ({ submitter }) => submitter?.matches("[data-launches]") && show({ state: "starting" }));
  document.addEventListener("answered", (event) => {
    $(".menu[open]")?.removeAttribute("open");
    show(event.detail);
  });
  poll();
}

$$("[data-status]").forEach(follow);
