// Live progress, keyboard shortcuts and small conveniences. Every page can be read without it.
import "./forms.js";

const $ = (selector) => document.querySelector(selector);

function followRuns(panel) {
  const [bar, words, link, stop] = ["progress", "span", "a", "form"].map((tag) => panel.querySelector(tag));
  let timer;
  let wasActive = false;

  function show(status) {
    const active = ["queued", "running"].includes(status.state);
    const outdated = status.candidate !== panel.dataset.candidate || (status.evaluation ?? "") !== panel.dataset.newest;
    // A verdict on the screen must not outlive the candidate or the evaluation that it was about.
    if (status.candidate !== panel.dataset.candidate || (!active && (outdated || wasActive))) return location.reload();
    wasActive = active;
    const task = status.progress;
    const count = task?.total ? `: ${task.done.toLocaleString()} of ${task.total.toLocaleString()}` : "";
    words.textContent = {
      queued: "Queued in Dagster",
      running: task ? task.label + count : "Running",
      failed: `The last run failed: ${status.error}`,
      canceled: "The last run was stopped. Running again resumes it.",
    }[status.state];
    words.className = status.state === "failed" ? "bad toned text" : "soft";
    if (task?.total) bar.value = task.done / task.total;
    else bar.removeAttribute("value");
    link.href = status.run_url;
    panel.hidden = ["idle", "finished"].includes(status.state);
    bar.hidden = stop.hidden = !active;
    for (const button of document.querySelectorAll("[data-launches]")) button.disabled = active;
    wait(active ? 1000 : 5000);
  }

  function wait(milliseconds) {
    clearTimeout(timer);
    timer = setTimeout(poll, milliseconds);
  }

  async function poll() {
    const response = document.hidden ? null : await fetch(panel.dataset.status).catch(() => null);
    if (response?.ok) show(await response.json());
    else if (response?.status === 422) location.reload();
    else wait(document.hidden ? 1000 : 5000);
  }

  document.addEventListener("answered", (event) => {
    $(".menu[open]")?.removeAttribute("open");
    show(event.detail);
  });
  poll();
}

if ($("#run")) followRuns($("#run"));

const chosen = $(".list [aria-current]");
if (chosen) chosen.closest("ol").scrollTop = chosen.offsetTop - chosen.closest("ol").clientHeight / 3;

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
  for (const menu of document.querySelectorAll(".menu[open]")) if (!menu.contains(event.target)) menu.open = false;
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
  if (target.matches("[data-ticks-all]")) for (const box of document.querySelectorAll("[data-tick]")) box.checked = target.checked;
  if (target.matches("[data-tick], [data-ticks-all]")) $("#labelling").hidden = !$("[data-tick]:checked");
  if (target.matches("[name=truth]")) target.form.elements.answer.disabled = !("needsAnswer" in target.dataset);
});
