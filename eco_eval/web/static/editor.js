// Draws a case as ordinary controls. <input data-shape="..."> holds the case as JSON, and is kept up to date.
//
// Each control is given its value and a `set` function. `undefined` means that the field is left out, and a field that
// nobody touches keeps exactly the value that it had.
import { $, $$, element, kindOf, parseExactly } from "./page.js";

const KINDS = { string: "Text", number: "Number", boolean: "Yes or no", list: "List", object: "Group of fields" };
const OTHER = "\nother";
const NUMBER = String.raw`-?(0|[1-9]\d*)(\.\d+)?([eE][+\-]?\d+)?`;
const button = (text, onclick, more = {}) => element("button", { type: "button", className: "quiet", onclick, ...more }, text);
const unlessEmpty = (collection) => (Object.keys(collection).length ? collection : undefined);
const asNumber = (text) => (new RegExp(`^${NUMBER}$`).test(text) ? JSON.rawJSON(text) : text);
const blank = (shape) => (shape.always && shape.kind === "boolean" ? false : undefined);

const controls = {
  string(name, value, shape, set) {
    const box = element("textarea", { ariaLabel: name, dir: "auto", rows: 1, value: value ?? "" });
    box.oninput = () => set(box.value || undefined);
    if (!shape.choices?.length || value?.includes("\n")) return box;
    const choices = [...new Set(["", ...shape.choices, value ?? ""])].map((text) => new Option(text || "–", text));
    const select = element("select", { ariaLabel: name }, ...choices, new Option("Something else…", OTHER));
    select.value = value ?? "";
    select.oninput = () => {
      if (select.value !== OTHER) return set(select.value || undefined);
      select.replaceWith(box);
      box.select();
    };
    return select;
  },

  number(name, value, _, set) {
    const box = element("input", { ariaLabel: name, className: "figure", inputMode: "decimal", pattern: NUMBER });
    Object.assign(box, { title: "A number, such as 1250 or 0.5", value: value?.rawJSON ?? value ?? "" });
    box.oninput = () => set(asNumber(box.value) || undefined);
    return box;
  },

  boolean(name, value, _, set) {
    const box = element("input", { type: "checkbox", ariaLabel: name, checked: value === true });
    box.oninput = () => set(box.checked);
    return box;
  },

  list(name, value, shape, set) {
    const [items, noun] = [[...(value ?? [])], name === "turns" ? "turn" : "item"];
    // An empty list says something, such as that no tool may be called. A list that is left out says nothing.
    const empty = element("input", { type: "checkbox", checked: value?.length === 0, oninput: () => changed() });
    const emptyChoice = element("label", { className: "small soft", hidden: noun === "turn" || items.length > 0 }, empty, " None at all");
    function changed() {
      const kept = items.filter((item) => item !== undefined);
      emptyChoice.hidden = noun === "turn" || kept.length > 0;
      set(kept.length || empty.checked ? kept : undefined);
    }
    const more = button(noun === "turn" ? "+ Add a turn" : "+ Add an item", () => focus(draw(items.push(undefined) - 1)));
    const add = element("div", { className: "row" }, more, emptyChoice);
    const list = element("div", { className: "group", role: "group", ariaLabel: name }, add);
    function draw(index) {
      const update = (item) => ((items[index] = item), changed());
      const remove = button("Remove", () => (row.remove(), update(undefined)), { ariaLabel: `Remove ${noun} ${index + 1}` });
      const row = field(`${noun} ${index + 1}`, items[index], shape.item ?? {}, update, remove);
      return list.insertBefore(row, add);
    }
    items.forEach((_, index) => draw(index));
    return list;
  },

  object(name, value, shape, set) {
    const [given, shapes] = [new Map(Object.entries(value ?? {})), new Map(Object.entries(shape.fields ?? {}))];
    const offered = [...shapes.keys()].filter((member) => !shapes.get(member).rare);
    const members = new Set();
    const key = element("input", { placeholder: "Its name", ariaLabel: `Name of the new field in ${name}` });
    const adding = element("div", { className: "row", hidden: true }, key, button("Add", add, { className: "" }));
    const open = button("+ Add a field", () => ((adding.hidden = false), key.focus()), { hidden: shape.closed });
    const group = element("div", { className: "group", role: "group", ariaLabel: name }, adding, open);
    const changed = () => set(unlessEmpty(Object.fromEntries([...members].filter((each) => each.value !== undefined).map((each) => [each.name, each.value]))));
    const isFree = (name) => name && ![...members].some((each) => each.name === name);
    function draw(name) {
      const own = shapes.get(name) ?? likelyShape(name, shape);
      const member = { name, value: value || !offered.includes(name) ? given.get(name) : blank(own) };
      members.add(member);
      const update = (item) => ((member.value = item), changed());
      if (offered.includes(name)) return group.insertBefore(field(name, member.value, own, update), adding);
      // Any other name is data, such as an order's number, which a copied case needs to change.
      const remove = button("Remove", () => (row.remove(), members.delete(member), changed()), { ariaLabel: `Remove ${name}` });
      const row = field(name, member.value, own, update, remove);
      const title = element("input", { value: name, ariaLabel: `Name of ${name}` });
      title.oninput = () => {
        const typed = title.value.trim();
        title.setCustomValidity(typed === member.name || isFree(typed) ? "" : "Give it a name that no other field here has.");
        if (title.validity.valid) (member.name = typed), changed();
      };
      row.firstChild.replaceChildren(title);
      return group.insertBefore(row, adding);
    }
    function add() {
      if (isFree(key.value.trim())) focus(draw(key.value.trim()));
      [key.value, adding.hidden] = ["", true];
    }
    key.onkeydown = (event) => {
      if (event.key === "Enter") event.preventDefault(), add();
    };
    // The case's own order is kept, since a system may put its inputs into a prompt as they come.
    new Set([...given.keys(), ...offered]).forEach(draw);
    return group;
  },
};

const focus = (row) => $(":scope > .value :is(textarea, select, input)", row)?.focus();

const namesakes = new Map();

function noteNames({ fields = {}, item }) {
  for (const [name, shape] of Object.entries(fields)) namesakes.has(name) || namesakes.set(name, shape), noteNames(shape);
  if (item) noteNames(item);
}

// A field that no case has in this place is like one of its name elsewhere, or else like its siblings if they are alike.
function likelyShape(name, parent) {
  const siblings = parent.isSection ? [] : Object.values(parent.fields ?? {});
  const areAlike = siblings.length && siblings.every((each) => each.kind === siblings[0].kind);
  const { kind, fields, item } = namesakes.get(name) ?? parent.item ?? (areAlike ? siblings[0] : {});
  return { kind, fields, item };
}

const leaves = (value) => (["list", "object"].includes(kindOf(value)) ? Object.values(value).flatMap(leaves) : [value?.rawJSON ?? value ?? []].flat());

// The value as another kind, with all that was typed in it. Text that is no number stays in its box, to be corrected.
function converted(value, kind, shape) {
  if (kindOf(value) === kind) return value;
  const text = leaves(value).join(kind === "number" ? " " : "\n");
  if (kind === "boolean") return /^(true|yes)$/i.test(text);
  if (!text) return undefined;
  return { string: text, number: asNumber(text), list: [value], object: { [Object.keys(shape.fields ?? {})[0] ?? "name"]: value } }[kind];
}

function field(name, value, shape, set, extra) {
  // Each change of kind starts from what was last typed, so changing it back loses nothing.
  let typed = value;
  function update(changed) {
    if (kinds.value !== "boolean" || kindOf(typed ?? false) === "boolean") typed = changed;
    set((value = changed));
  }
  const kinds = element("select", { className: "quiet", ariaLabel: `Kind of ${name}` });
  kinds.append(...Object.entries(KINDS).map(([kind, title]) => new Option(title, kind)));
  kinds.value = kindOf(value) ?? shape.kind ?? "string";
  const draw = () => element("div", { className: "value" }, controls[kinds.value](name, value, shape, update));
  const unfold = button("+ Fill in", () => row.children[1].replaceWith(draw()), { ariaLabel: `Fill in ${name}` });
  const folded = kinds.value === "object" && value === undefined && !shape.always && !extra;
  const readBy = shape.read_by && element("small", { className: "soft" }, `scored by ${shape.read_by.join(", ")}`);
  const title = element("div", { className: "title" }, name, readBy);
  const row = element("div", { className: "entry" }, title, folded ? element("div", { className: "value" }, unfold) : draw(), element("div", { className: "more" }, kinds, extra));
  kinds.oninput = () => {
    set((value = converted(typed, kinds.value, shape)));
    row.children[1].replaceWith(draw());
  };
  return row;
}

const SECTIONS = {
  inputs: ["Inputs", "What the system is given."],
  conversation: ["Conversation", "What the user says, turn by turn; or a goal, for a simulated user to pursue."],
  expected: ["Expected", "What a right output holds. The system never sees this."],
  labels: ["Labels", "To group and filter cases by."],
};

function drawCase(holder) {
  const [value, shapes] = [parseExactly(holder.value) ?? {}, JSON.parse(holder.dataset.shape).fields];
  const setter = (key) => (changed) => {
    value[key] = changed;
    holder.value = JSON.stringify(value);
    holder.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const name = element("input", { ariaLabel: "Name", required: true, maxLength: 256, value: value.name ?? "" });
  name.oninput = () => setter("name")(name.value.trim());
  const editor = element("div", { className: "editor" }, element("div", { className: "entry" }, element("h2", {}, "Name"), element("div", { className: "value" }, name)));
  for (const [key, [title, meaning]] of Object.entries(SECTIONS)) {
    const shape = { ...shapes[key], closed: key === "conversation", isSection: true };
    const open = key === "inputs" || key === "expected" || key === "labels" || Boolean(value[key]) || shape.always;
    if (!open && "brief" in holder.dataset) continue;
    const heading = element("summary", {}, element("b", {}, title), element("span", { className: "small soft" }, meaning));
    editor.append(element("details", { open }, heading, controls.object(title, value[key], shape, setter(key))));
  }
  holder.after(editor);
}

for (const holder of $$("input[data-shape]")) {
  noteNames(JSON.parse(holder.dataset.shape));
  drawCase(holder);
  holder.addEventListener("replaced", () => (holder.nextElementSibling.remove(), drawCase(holder)));
}
