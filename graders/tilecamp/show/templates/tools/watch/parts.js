// Small helpers of the step view. What comes from a run is only ever put in the page as text.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== "" && child != null && child !== false));
  return element;
}

const within = (at, count) => Math.min(Math.max(at, 0), count - 1);
const product = (sizes) => sizes.reduce((total, size) => total * size, 1);
const upTo = (count, first = 0) => Array.from({ length: count }, (_, at) => first + at);
const fill = (words, values) => words.replace(/\{(\w+)\}/g, (_, name) => values[name]);

// An element's position counts with the last axis fastest.
function indexOf(shape, position) {
  return shape.map((size, axis) => Math.floor(position / product(shape.slice(axis + 1))) % size);
}

// -1 for an index that lies outside the shape.
function positionOf(shape, index) {
  const isInside = shape.every((size, axis) => index[axis] >= 0 && index[axis] < size);
  return isInside ? shape.reduce((position, size, axis) => position * size + index[axis], 0) : -1;
}

const elementName = (name, index) => (index.length ? `${name}[${index.join(", ")}]` : name);

function numberText(value, digits = 6) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf";
  if (Number.isInteger(value) && Math.abs(value) < 10 ** (digits + 4)) return String(value);
  const rounded = Number(value.toPrecision(digits));
  return Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6 ? rounded.toExponential() : String(rounded);
}

// As in "0–3, 8".
function threadsText(threads) {
  const runs = [];
  for (const thread of threads) {
    if (runs.at(-1)?.[1] === thread - 1) runs.at(-1)[1] = thread;
    else runs.push([thread, thread]);
  }
  const texts = runs.map(([first, last]) => (first === last ? first : `${first}–${last}`));
  return texts.slice(0, 8).join(", ") + (texts.length > 8 ? ", …" : "");
}

// Scrolls its own box alone. `scrollIntoView` would move the whole notebook.
function reveal(item) {
  const box = item.parentElement;
  const isSeen =
    item.offsetTop >= box.scrollTop && item.offsetTop + item.offsetHeight <= box.scrollTop + box.clientHeight;
  if (!isSeen) box.scrollTop = item.offsetTop - box.clientHeight / 2;
}
