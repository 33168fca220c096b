// Sends each <form data-api="METHOD URL"> to the REST API.
//
// A control's data-path says where its value goes in the JSON body: a list of keys, with numbers for lists.
// data-key-from names a control that holds one more key. With data-json the value is JSON, and is sent as typed, so
// that no number is rounded on the way. Blank controls are left out.

class Raw {
  constructor(text) {
    this.text = text;
  }
}

function encode(value) {
  if (value instanceof Raw) return value.text;
  if (!(value instanceof Map)) return JSON.stringify(value);
  const entries = [...value];
  if (typeof entries[0]?.[0] === "number") return `[${entries.map(([, item]) => encode(item))}]`;
  return `{${entries.map(([key, item]) => `${JSON.stringify(key)}:${encode(item)}`)}}`;
}

function valueOf(control) {
  if (control.type === "number") return Number(control.value);
  if (!("json" in control.dataset)) return control.value;
  try {
    JSON.parse(control.value);
  } catch (error) {
    control.focus();
    throw new Error(`${control.labels?.[0]?.firstElementChild.innerText ?? "A field"} is not valid JSON: ${error.message}`);
  }
  return new Raw(control.value);
}

function bodyOf(form) {
  const body = new Map();
  for (const control of form.elements) {
    const unticked = ["checkbox", "radio"].includes(control.type) && !control.checked;
    const blank = control.value === "" && !("keepBlank" in control.dataset);
    if (!control.dataset.path || unticked || blank || control.matches(":disabled")) continue;
    const path = JSON.parse(control.dataset.path);
    if (control.dataset.keyFrom) path.push(form.elements[control.dataset.keyFrom].value.trim());
    if (path.at(-1) === "" && control.dataset.keyFrom) throw new Error("Give the new field a name.");
    const parent = path.slice(0, -1).reduce((node, key) => node.get(key) ?? node.set(key, new Map()).get(key), body);
    parent.set(path.at(-1), "object" in control.dataset ? new Map() : valueOf(control));
  }
  return encode(body);
}

function tell(form, text, tone) {
  form.querySelector(".outcome")?.remove();
  const notice = Object.assign(document.createElement("p"), { className: `outcome notice ${tone}`, textContent: text });
  notice.role = tone === "bad" ? "alert" : "status";
  if (text) form.append(notice);
  notice.scrollIntoView({ block: "nearest" });
}

async function send(form) {
  const [method, url] = form.dataset.api.split(" ");
  const request =
    form.enctype === "multipart/form-data"
      ? { method, body: new FormData(form) }
      : { method, body: bodyOf(form), headers: { "Content-Type": "application/json" } };
  tell(form, form.dataset.waiting, "info");
  const response = await fetch(url, request).catch(() => {
    throw new Error("The server does not answer. Is `eco-eval up` still running?");
  });
  const answer = await response.json();
  // A promotion that stopped short has still moved something.
  if (!response.ok && !answer.stage) throw new Error(answer.detail ?? `Refused: ${answer.reasons.join("; ")}.`);
  if ("stay" in form.dataset) {
    tell(form, "");
    form.dispatchEvent(new CustomEvent("answered", { bubbles: true, detail: answer }));
    return;
  }
  const stage = "reached" in answer && `Version ${answer.version} is in ${answer.stage}: ${answer.reasons.join("; ")}.`;
  sessionStorage.setItem("done", JSON.stringify([stage || form.dataset.done, response.ok ? "good" : "warn"]));
  if (form.dataset.then) location.assign(form.dataset.then);
  else location.reload();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.api) return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  await send(form).catch((error) => tell(form, error.message, "bad"));
  form.ariaBusy = null;
});

const done = JSON.parse(sessionStorage.getItem("done"));
if (done) {
  sessionStorage.removeItem("done");
  Object.assign(document.getElementById("done"), { textContent: done[0], className: `notice ${done[1]}`, hidden: false });
}
