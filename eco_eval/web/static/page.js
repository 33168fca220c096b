// Small helpers that every script uses.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

// Children that are strings become text, never markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Numbers keep the digits that were written, so that 1.0 and 2^63 survive an edit of another field.
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value));

export function kindOf(value) {
  if (value === null || value === undefined) return undefined;
  if (JSON.isRawJSON(value)) return "number";
  return Array.isArray(value) ? "list" : typeof value;
}

export const NO_ANSWER = "The server does not answer. Ask whoever runs it to start it again.";

// The header makes the API name the page's buttons, where it would name commands.
export const askServer = (url, request = {}) => fetch(url, { ...request, headers: { ...request.headers, "X-Eco-Eval-Page": "1" } });
