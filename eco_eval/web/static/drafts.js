// Keeps what is typed in a <form data-draft="KEY"> until it is saved, through Back, a reload or a stopped server.
//
// A draft holds each control's value as the server gave it and as it was typed. When the server's value has changed
// since, the typing is merged into the new value and the person is shown both.
import { $$, element, kindOf, parseExactly } from "./page.js";

const served = new Map();
const keyOf = (form) => `draft ${location.pathname} ${form.dataset.draft}`;
const controlsOf = (form) => [...form.elements].filter((control) => control.name && !control.closest(".editor"));
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

function valuesOf(form) {
  const read = ({ type, name, checked }) => (type === "checkbox" ? checked : form.elements[name].value);
  return Object.fromEntries(controlsOf(form).map((control) => [control.name, read(control)]));
}

function keep(form) {
  const draft = { was: served.get(form), typed: valuesOf(form) };
  if (same(draft.was, draft.typed)) forget(form);
  else sessionStorage.setItem(keyOf(form), JSON.stringify(draft));
}

export const forget = (form) => sessionStorage.removeItem(keyOf(form));
export const isAsServed = ({ form, name }) => served.get(form)[name] === valuesOf(form)[name];
export const hasTyping = () => [...served].some(([form, values]) => !same(values, valuesOf(form)));

// Field by field, a change on either side wins. Where both changed a field, the typing wins.
function merge(name, was, mine, theirs, changes) {
  if (same(was, theirs)) return mine;
  if ([mine, theirs].every((value) => kindOf(value ?? {}) === "object")) {
    const keys = Object.keys({ ...theirs, ...mine, ...was });
    const merged = keys.map((key) => [key, merge(`${name} › ${key}`, was?.[key], mine?.[key], theirs?.[key], changes)]);
    return Object.fromEntries(merged);
  }
  const kept = same(was, mine) ? theirs : mine;
  changes.push([name.replace(/^ › /, ""), theirs, same(kept, theirs) ? null : [mine]]);
  return kept;
}

function restore(form, { was, typed }) {
  const [now, changes] = [served.get(form), []];
  for (const name of Object.keys(typed).filter((name) => name in now)) {
    const control = form.elements[name];
    if (control.dataset?.shape) {
      const [before, mine, theirs] = [was, typed, now].map((values) => parseExactly(values[name]));
      control.value = JSON.stringify(theirs ? merge("", before, mine, theirs, changes) : mine);
    } else {
      control[control.type === "checkbox" ? "checked" : "value"] = merge(name, was[name], typed[name], now[name], changes);
    }
  }
  keep(form);
  for (const control of controlsOf(form)) if (control.value && control.closest("details")) control.closest("details").open = true;
  form.prepend(notice(form, changes));
}

function notice(form, changes) {
  const shown = (value) => ([undefined, ""].includes(value) ? "(nothing)" : typeof value === "string" ? value : JSON.stringify(value));
  const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, { className: "text" }, cell)));
  const discard = element("button", { type: "button", onclick: () => (forget(form), location.reload()) }, "Discard my typing");
  if (!changes.length) return element("p", { className: "notice info row apart", role: "status" }, "Your unsaved typing is back.", discard);
  return element(
    "div",
    { className: "notice warn stack tight", role: "alert" },
    element("p", {}, element("b", {}, "Someone else changed this while you were editing. "), "Your typing is kept below, with their other changes. Check it, and save again."),
    element("table", {}, row("th", "Field", "Theirs", "Yours"), ...changes.map(([name, theirs, mine]) => row("td", name, shown(theirs), mine ? shown(mine[0]) : "(takes theirs)"))),
    element("p", {}, discard),
  );
}

for (const form of $$("form[data-draft]")) {
  served.set(form, valuesOf(form));
  const draft = JSON.parse(sessionStorage.getItem(keyOf(form)));
  if (draft) restore(form, draft);
  form.addEventListener("input", () => keep(form));
}
