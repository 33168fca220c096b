// Sends each <form data-api="METHOD URL"> to the REST API.
//
// A control's data-path says where its value goes in the JSON body: a list of keys, with numbers for lists. With
// data-json its value is JSON. Blank controls are left out. A form's data-ticks is where the ticked cases' names go.
// In a form with data-changes-only, a control that nobody changed is left out, and a cleared one removes its key.
import { forget, isAsServed } from "./drafts.js";
import { $, $$, askServer, element, NO_ANSWER, parseExactly } from "./page.js";

const STALE = 409;

function put(body, path, value) {
  const [key, ...rest] = path;
  const container = () => (typeof rest[0] === "number" ? [] : Object.create(null));
  if (rest.length) put((body[key] ??= container()), rest, value);
  else body[key] = value;
}

// A parent that is left empty goes too.
function remove(body, [key, ...rest]) {
  if (rest.length && body[key]) remove(body[key], rest);
  if (!rest.length || !Object.keys(body[key] ?? {}).length) delete body[key];
}

function valueOf(control) {
  if (control.type === "number" || ("numeric" in control.dataset && !isNaN(control.value))) return Number(control.value);
  return "json" in control.dataset ? parseExactly(control.value) : control.value;
}

function bodyOf(form, despiteDoubts) {
  const body = despiteDoubts ? { despite_doubts: true } : {};
  for (const control of form.elements) {
    const unticked = ["checkbox", "radio"].includes(control.type) && !control.checked;
    const unchosen = "changesOnly" in form.dataset && control.name && isAsServed(control);
    if (!control.dataset.path || unticked || unchosen || control.matches(":disabled")) continue;
    const path = JSON.parse(control.dataset.path);
    if (control.value !== "" || "keepBlank" in control.dataset) put(body, path, valueOf(control));
    else remove(body, path);
  }
  for (const [index, tick] of form.dataset.ticks ? $$("[data-tick]:checked").entries() : []) {
    put(body, [...JSON.parse(form.dataset.ticks), index], tick.value);
    put(body, ["case_versions", tick.value], tick.dataset.tick);
  }
  return JSON.stringify(body);
}

function tell(form, text, tone, more) {
  $(".outcome", form)?.remove();
  const notice = element("p", { className: `outcome notice ${tone}`, role: tone === "info" ? "status" : "alert" }, text, more);
  if (text) form.appendChild(notice).scrollIntoView({ block: "nearest" });
}

function leave(text, tone, address) {
  sessionStorage.setItem("done", JSON.stringify([text, tone]));
  if (address) location.assign(address);
  else location.reload();
}

function askAgain(form, doubts) {
  tell(form, doubts, "warn", element("button", { className: "anyway" }, "It is right: save it anyway"));
  // The answer is to these doubts, and not to those that a further edit might raise.
  form.addEventListener("input", () => tell(form, ""), { once: true });
}

async function ask(form, despiteDoubts) {
  const [method, url] = form.dataset.api.split(" ");
  const json = { body: bodyOf(form, despiteDoubts), headers: { "Content-Type": "application/json" } };
  const upload = { body: new FormData(form) };
  upload.body.set("despite_doubts", despiteDoubts);
  const request = form.enctype === "multipart/form-data" ? upload : json;
  try {
    const response = await askServer(url, { method, ...request });
    // A proxy in front of a stopped server answers with a page of its own.
    return [response, await response.json()];
  } catch {
    throw new Error(`${NO_ANSWER} What you typed is still here.`);
  }
}

// Answers true when the page is about to be replaced.
async function send(form, despiteDoubts) {
  tell(form, form.dataset.waiting, "info");
  const [response, answer] = await ask(form, despiteDoubts);
  if (response.status === 401) throw new Error("You are signed out. Reload the page and sign in; your typing is kept.");
  if ("reached" in answer) {
    if (answer.reached) forget(form);
    const outcome = answer.stage ? `Version ${answer.version} is in ${answer.stage}` : "Refused";
    leave(`${outcome}: ${answer.checks.map((check) => check.problem.replace(/\.$/, "")).join("; ")}.`, answer.reached ? "good" : answer.stage ? "warn" : "bad");
  } else if (response.status === STALE) {
    leave("draft" in form.dataset ? answer.detail : `${answer.detail} The page now shows the current state.`, "warn");
  } else if (answer.doubted) {
    askAgain(form, answer.detail);
    return false;
  } else if (!response.ok) {
    throw new Error(answer.detail);
  } else if ("stay" in form.dataset) {
    tell(form, "");
    form.dispatchEvent(new CustomEvent("answered", { bubbles: true, detail: answer }));
    return false;
  } else {
    forget(form);
    leave(form.dataset.done, "good", form.dataset.then);
  }
  return true;
}

function confirmed(form, button) {
  const chosen = $("[data-confirm]:checked", form) ?? (button?.dataset.confirm ? button : form);
  const fill = (_, name) => (name === "ticked" ? $$("[data-tick]:checked").length : (form.elements[name]?.value ?? _));
  return !chosen.dataset.confirm || confirm(chosen.dataset.confirm.replace(/\{(\w+)\}/g, fill));
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!form.dataset.api) return;
  event.preventDefault();
  const despiteDoubts = Boolean(submitter?.matches(".anyway"));
  if (form.ariaBusy || !(despiteDoubts || confirmed(form, submitter))) return;
  form.ariaBusy = "true";
  submitter?.classList.add("busy");
  if (await send(form, despiteDoubts).catch((error) => tell(form, error.message, "bad"))) return;
  form.ariaBusy = null;
  submitter?.classList.remove("busy");
});

const [text, tone] = JSON.parse(sessionStorage.getItem("done")) ?? [];
sessionStorage.removeItem("done");
if (text) Object.assign($("#done"), { textContent: text, className: `notice text ${tone}`, hidden: false });
