// Merges two edits of one value, field by field and item by item, and asks a person where both changed the same thing.
import { element, kindOf } from "./page.js";

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const itemName = (list, index) => `${list.endsWith("turns") ? "turn" : "item"} ${index + 1}`;

// `taken` lists what only they changed. Each conflict takes mine, unless `takeTheirs` is true at its place.
export function merge(was, mine, theirs, takeTheirs = []) {
  const [taken, conflicts] = [[], []];
  const inside = (name, step) => (name ? `${name} › ${step}` : step);

  function whole(name, was, mine, theirs) {
    if (same(was, theirs) || same(mine, theirs)) return mine;
    if (same(was, mine)) return taken.push({ name, theirs }), theirs;
    return takeTheirs[conflicts.push({ name, mine, theirs }) - 1] ? theirs : mine;
  }

  function any(name, was, mine, theirs) {
    const are = (kind) => [was, mine, theirs].every((value) => value === undefined || kindOf(value) === kind);
    if (same(was, theirs) || same(mine, theirs) || !(are("object") || are("list"))) return whole(name, was, mine, theirs);
    const merged = are("list") ? lists(name, was ?? [], mine ?? [], theirs ?? []) : objects(name, was, mine, theirs);
    return Object.keys(merged).length || (mine && theirs) ? merged : undefined;
  }

  function objects(name, ...sides) {
    const [was, mine, theirs] = sides.map((side) => new Map(Object.entries(side ?? {})));
    const keys = [...new Set([...theirs.keys(), ...mine.keys()])];
    const entries = keys.map((key) => [key, any(inside(name, key), was.get(key), mine.get(key), theirs.get(key))]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  function lists(name, was, mine, theirs) {
    const [my, their, merged] = [align(was, mine), align(was, theirs), []];
    const next = () => inside(name, itemName(name, merged.length));
    for (let index = 0; index <= was.length; index++) {
      for (const item of their.added[index]) merged.push(whole(next(), undefined, undefined, item));
      merged.push(...my.added[index].filter((item) => !their.added[index].some((other) => same(item, other))));
      // An item that one side removed and the other edited is one conflict, and not one for each of its fields.
      const [one, other] = [my.became[index], their.became[index]];
      const item = (one === undefined || other === undefined ? whole : any)(next(), was[index], one, other);
      if (item !== undefined) merged.push(item);
    }
    return merged;
  }

  return { value: any("", was, mine, theirs), taken, conflicts };
}

// What became of each old item, and the new items before it. Items are paired so that they are as alike as can be.
function align(before, after) {
  const [old, now] = [before, after].map((items) => items.map((item) => new Set(JSON.stringify(item).match(/[\p{L}\p{N}]+/gu))));
  const alike = (i, j) => 0.01 + (old[i].intersection(now[j]).size / (old[i].union(now[j]).size || 1)) ** 2 + same(before[i], after[j]);
  const best = Array.from({ length: old.length + 1 }, () => new Float64Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) best[i][j] = Math.max(best[i + 1][j], best[i][j + 1], alike(i, j) + best[i + 1][j + 1]);
  }
  const [became, added] = [[], best.map(() => [])];
  for (let [i, j] = [0, 0]; j < now.length; ) {
    if (i < old.length && best[i][j] === alike(i, j) + best[i + 1][j + 1]) became[i++] = after[j++];
    else if (i < old.length && best[i][j] === best[i + 1][j]) i++;
    else added[i].push(after[j++]);
  }
  return { became, added };
}

export function inWords(value) {
  if (kindOf(value) === "list") return value.map(inWords).join(", ") || "(none at all)";
  if (kindOf(value) === "object") return Object.entries(value).map(([key, item]) => `${key}: ${inWords(item)}`).join(" · ");
  if (kindOf(value) === "boolean") return value ? "yes" : "no";
  return (value?.rawJSON ?? value) || "(nothing)";
}

// The page cannot be used until each conflict is settled. Answers with `takeTheirs`.
export function settle(conflicts, title, whose) {
  const option = (index, side, value) =>
    element("label", { className: "text" }, element("input", { type: "radio", name: index, value: side, required: true }), element("b", {}, ` ${side}: `), inWords(value));
  const questions = conflicts.map(({ name, mine, theirs }, index) =>
    element("fieldset", { className: "stack tight" }, element("legend", {}, name), option(index, "Yours", mine), option(index, whose, theirs)),
  );
  const done = element("p", {}, element("button", { className: "primary" }, "Keep these"));
  const form = element("form", { className: "stack" }, element("h2", {}, title), element("p", { className: "soft" }, "Choose what to keep. Nothing is saved yet."), ...questions, done);
  const dialog = document.body.appendChild(element("dialog", { className: "card", ariaLabel: title, onclose: () => dialog.showModal() }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      resolve(conflicts.map((_, index) => new FormData(form).get(index) === whose));
      dialog.remove();
    };
  });
}
