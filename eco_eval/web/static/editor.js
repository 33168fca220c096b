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
    Object.assign(box, { title: "A number, such as 1250 or 0.5", value: value?.rawJSON ?? "" });
    box.oninput = () => set(box.value ? (box.validity.valid ? JSON.rawJSON(box.value) : box.value) : undefined);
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
    const [values, shapes] = [new Map(Object.entries(value ?? {})), new Map(Object.entries(shape.fields ?? {}))];
    const names = new Set([...shapes.keys(), ...values.keys()]);
    const key = element("input", { placeholder: "Its name", ariaLabel: `Name of the new field in ${name}` });
    const adding = element("div", { className: "row", hidden: true }, key, button("Add", add, { className: "" }));
    const open = button("+ Add a field", () => ((adding.hidden = false), key.focus()), { hidden: shape.closed });
    const group = element("div", { className: "group", role: "group", ariaLabel: name }, adding, open);
    const changed = () => set(unlessEmpty(Object.fromEntries([...values].filter(([, item]) => item !== undefined))));
    function draw(member) {
      const update = (item) => (values.set(member, item), changed());
      if (!value) values.set(member, blank(shapes.get(member) ?? {}));
      return group.insertBefore(field(member, values.get(member), shapes.get(member) ?? {}, update), adding);
    }
    function add() {
      const added = key.value.trim();
      if (added && !names.has(added)) names.add(added), focus(draw(added));
      [key.value, adding.hidden] = ["", true];
    }
    key.onkeydown = (event) => {
      if (event.key === "Enter") event.preventDefault(), add();
    };
    names.forEach(draw);
    return group;
  },
};

const focus = (row) => $("textarea, select, input", row)?.focus();

// What is left of a value when its field becomes another kind.
function converted(value, kind, shape) {
  const single = kindOf(value) === "list" ? value[0] : kindOf(value) === "object" ? Object.values(value)[0] : value;
  const text = kindOf(single) === "string" ? single : JSON.stringify(single);
  const [first] = Object.keys(shape.fields ?? {});
  if (kind === "boolean") return text === "true";
  if (value === undefined || text === undefined) return undefined;
  if (kind === "number") return new RegExp(`^${NUMBER}$`).test(text) ? JSON.rawJSON(text) : undefined;
  return { string: text, list: [value], object: { [first ?? "name"]: value } }[kind];
}

function field(name, value, shape, set, extra) {
  const update = (changed) => set((value = changed));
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
    update(converted(value, kinds.value, shape));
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
    const shape = { ...shapes[key], closed: key === "conversation" };
    const open = key === "inputs" || key === "expected" || key === "labels" || Boolean(value[key]) || shape.always;
    if (!open && "brief" in holder.dataset) continue;
    const heading = element("summary", {}, element("b", {}, title), element("span", { className: "small soft" }, meaning));
    editor.append(element("details", { open }, heading, controls.object(title, value[key], shape, setter(key))));
  }
  holder.after(editor);
}

$$("input[data-shape]").forEach(drawCase);

for (const fill of $$("[data-expects]")) {
  fill.onclick = () => {
    const holder = fill.form.elements.case;
    holder.value = JSON.stringify({ ...parseExactly(holder.value), expected: parseExactly(fill.dataset.expects) });
    holder.dispatchEvent(new Event("input", { bubbles: true }));
    holder.nextElementSibling.remove();
    drawCase(holder);
  };
}
