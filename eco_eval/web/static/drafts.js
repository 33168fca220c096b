// Keeps what is typed in a <form data-draft="KEY"> until it is saved or cancelled, through Back, a reload, a closed tab
// or a stopped server.
//
// A draft holds each control's value as the server gave it and as it was typed. When the server's value has changed
// since, the two edits are merged. An open page has its drafts to itself, and hands them to the browser as it goes.
import { inWords, merge, same, settle } from "./merge.js";
import { $$, element, parseExactly } from "./page.js";

const served = new Map();
const keyOf = (form) => `draft ${location.pathname} ${form.dataset.draft}`;
const controlsOf = (form) => [...form.elements].filter((control) => control.name && !control.closest(".editor"));
const valuesOf = (form) => Object.fromEntries(controlsOf(form).map(({ name }) => [name, form.elements[name].value]));

// Several tabs may leave a draft of one form. The newest comes back first.
const leftBehind = (key) => JSON.parse(localStorage.getItem(key)) ?? [];
const leaveBehind = (key, drafts) => (drafts.length ? localStorage.setItem(key, JSON.stringify(drafts)) : localStorage.removeItem(key));

export const forget = (form) => sessionStorage.removeItem(keyOf(form));
export const isAsServed = ({ form, name }) => served.get(form)[name] === valuesOf(form)[name];
export const hasTyping = () => [...served].some(([form, values]) => !same(values, valuesOf(form)));

function keep(form) {
  const draft = { was: served.get(form), typed: valuesOf(form) };
  if (same(draft.was, draft.typed)) forget(form);
  else sessionStorage.setItem(keyOf(form), JSON.stringify(draft));
}

// A case's form holds one value, as JSON. Any other form is a value with a field for each control.
const read = (values) => ("case" in values ? (parseExactly(values.case) ?? undefined) : values);

function write(form, value) {
  if (form.elements.case) {
    form.elements.case.value = JSON.stringify(value ?? null);
    form.elements.case.dispatchEvent(new Event("replaced"));
  } else {
    for (const { name } of controlsOf(form)) form.elements[name].value = value[name] ?? "";
  }
  for (const control of controlsOf(form)) if (control.value && control.closest("details")) control.closest("details").open = true;
}

async function mergeInto(form, was, mine, theirs, title, whose) {
  let merged = merge(was, mine, theirs);
  write(form, merged.value);
  if (merged.conflicts.length) {
    merged = merge(was, mine, theirs, await settle(merged.conflicts, title, whose));
    write(form, merged.value);
  }
  keep(form);
  return merged;
}

async function restore(form, { was, typed }) {
  // Of a case that someone has removed, all the typing is kept.
  const now = read(served.get(form)) ?? read(was);
  const { taken, conflicts } = await mergeInto(form, read(was), read(typed), now, "Someone else changed the same thing", "Theirs");
  if (same(served.get(form), valuesOf(form))) return;
  const discard = element("button", { type: "button", onclick: () => (forget(form), location.reload()) }, "Discard my typing");
  if (!taken.length && !conflicts.length) {
    return form.prepend(element("p", { className: "notice info row apart", role: "status" }, "Your unsaved typing is back.", discard));
  }
  const notice = element(
    "div",
    { className: "notice warn stack tight", role: "alert" },
    element("p", {}, element("b", {}, "Someone else changed this while you were editing. "), "Both edits are below, and yours is not saved yet."),
    element("ul", {}, ...taken.map(({ name, theirs }) => element("li", { className: "text" }, `They set ${name} to: ${inWords(theirs)}`))),
    element("p", { className: "row" }, element("button", { className: "primary" }, "Save both edits"), discard),
  );
  form.prepend(notice);
  history.scrollRestoration = "manual";
  notice.scrollIntoView({ block: "center" });
}

for (const form of $$("form[data-draft]")) {
  served.set(form, valuesOf(form));
  const left = leftBehind(keyOf(form));
  const draft = sessionStorage.getItem(keyOf(form)) ?? left.pop();
  if (draft) {
    sessionStorage.setItem(keyOf(form), draft);
    leaveBehind(keyOf(form), left);
    restore(form, JSON.parse(draft));
  }
  form.addEventListener("input", () => keep(form));
  for (const cancel of $$("[data-discards]", form)) cancel.onclick = () => forget(form);
}

addEventListener("pagehide", () => {
  for (const key of [...served.keys()].map(keyOf).filter((key) => sessionStorage.getItem(key))) {
    leaveBehind(key, [...leftBehind(key), sessionStorage.getItem(key)]);
    sessionStorage.removeItem(key);
  }
});

// "The system was right" is a second edit of the proposal, so it too is merged with the typing.
for (const button of $$("[data-expects]")) {
  button.onclick = () => {
    const [was, mine] = [read(served.get(button.form)), read(valuesOf(button.form))];
    const theirs = { ...was, expected: parseExactly(button.dataset.expects) };
    mergeInto(button.form, was, mine, theirs, "You typed something else", "The system's");
  };
}
