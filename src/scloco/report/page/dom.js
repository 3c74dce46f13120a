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

/** @param {number} share */
function finePercent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

/** Write a measurement in three or four figures. @param {number} value */
function figures(value) {
  return value.toLocaleString(
    "en",
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

/** @param {string} message */
function announce(message) {
  byId("status", HTMLElement).textContent = message;
}

/** @param {Child[]} children */
function notice(...children) {
  return make("p", { className: "notice" }, ...children);
}

/** @param {number} count @param {string} noun */
function several(count, noun) {
  return `${counted(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} colour */
function swatch(colour) {
  const dot = make("span", { className: "swatch" });
  dot.style.background = colour;
  return dot;
}

/** Set a field, unless it is being typed in. @param {HTMLInputElement | HTMLTextAreaElement} field @param {string} text */
function show(field, text) {
  if (field.value !== text) field.value = text;
}

/** The parts of the page hear of each other's changes here. */
const changes = new EventTarget();

/** @param {Change} change */
function tell(change) {
  changes.dispatchEvent(new Event(change));
}

/** @param {Change[]} kinds @param {() => void} react */
function on(kinds, react) {
  for (const kind of kinds) changes.addEventListener(kind, react);
}
