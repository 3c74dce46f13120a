// Making elements. Text always goes in as text, and never as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * @template {Element} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`The page lacks #${id}.`);
  return element;
}

/** @param {string} text @param {() => void} onclick */
function link(text, onclick) {
  return make("button", { type: "button", className: "link", onclick }, text);
}

/** @param {Child[]} children */
function aside(...children) {
  return make("p", { className: "quiet" }, ...children);
}

/** @param {number} count */
function counted(count) {
  return count.toLocaleString("en");
}

/** @param {number} share */
function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/** @param {string} message */
function announce(message) {
  byId("status", HTMLElement).textContent = message;
}
