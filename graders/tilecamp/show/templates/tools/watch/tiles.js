// The sheets of the step view. A sheet is a grid of cells that shows one tensor, buffer or variable.
const [SHEET_ROOM, LONGEST_SIDE, LARGEST_CELL] = [176, 256, 14];
const [SHORTEST_WRAP, MOST_CELLS] = [32, 1024];

// Has `element`, `name`, `scope`, `shape`, `rows` and `columns`, and maps cells to positions and back.
class Sheet {
  addOverlay() {
    this.overlay = make("canvas", { className: "overlay" });
    this.element.append(this.overlay);
  }

  // That of the first cell that is an element, and not padding.
  firstPosition() {
    const positionIn = (cell) => this.positionIn(Math.floor(cell / this.columns), cell % this.columns);
    return positionIn(upTo(this.rows * this.columns).find((cell) => positionIn(cell) >= 0) ?? 0);
  }

  positionAt({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    // A click's place is in whole pixels, and must give the element that pointing there gave.
    const row = Math.floor(((Math.floor(clientY) + 0.5 - top) / height) * this.rows);
    const column = Math.floor(((Math.floor(clientX) + 0.5 - left) / width) * this.columns);
    return this.positionIn(within(row, this.rows), within(column, this.columns));
  }

  // Outlines the chain's positions, fills those of one thread, and rings the chosen ones.
  mark({ colours }, chained, held, chosen) {
    const [width, height] = [this.element.style.width, this.element.style.height].map(parseFloat);
    const [across, down, margin] = [width / this.columns, height / this.rows, 4];
    Object.assign(this.overlay, { width: width + 2 * margin, height: height + 2 * margin });
    const pen = this.overlay.getContext("2d");
    pen.translate(margin, margin);
    const cells = (positions) => [...new Set(positions)].map((each) => this.cellOf(each)).filter(Boolean);
    const boxes = (positions, more) =>
      cells(positions).map(([row, column]) => [
        column * across - more,
        row * down - more,
        Math.max(across, 1) + 2 * more,
        Math.max(down, 1) + 2 * more,
      ]);
    pen.fillStyle = colours.chain;
    boxes(chained, 2).forEach((box) => pen.fillRect(...box));
    boxes(chained, 0).forEach((box) => pen.clearRect(...box));
    pen.fillStyle = colours.read;
    boxes(held, across < 4 ? 0.5 : 0).forEach((box) => pen.fillRect(...box));
    Object.assign(pen, { lineWidth: 2, strokeStyle: getComputedStyle(this.element).color });
    boxes(chosen, 2).forEach((box) => pen.strokeRect(...box));
  }
}

// A window on a tensor in global memory, which came drawn. show/tensors/layout.py has laid it out.
class TensorSheet extends Sheet {
  constructor(figure) {
    super();
    this.element = figure.querySelector("[data-plan]");
    const plan = JSON.parse(this.element.dataset.plan);
    Object.assign(this, plan, { name: figure.dataset.tensor, scope: "global" });
    [this.rows, this.columns] = plan.size;
    this.addOverlay();
  }

  positionIn(row, column) {
    const index = [...this.starts];
    if (this.axes.length === 1) index[0] += row * this.columns + column;
    else this.axes.forEach((axis, which) => (index[axis] += which ? column : row));
    return this.shape.length || index[0] === 0 ? positionOf(this.shape, index) : -1;
  }

  cellOf(position) {
    const along = this.shape.length ? indexOf(this.shape, position) : [0];
    const index = along.map((at, axis) => at - this.starts[axis]);
    if (index.some((at, axis) => at && !this.axes.includes(axis))) return null;
    const wrapped = [Math.floor(index[0] / this.columns), index[0] % this.columns];
    const cell = this.axes.length === 1 ? wrapped : this.axes.map((axis) => index[axis]);
    return positionOf([this.rows, this.columns], cell) < 0 ? null : cell;
  }
}

// A buffer or a variable on the chip, coloured by its values. Its last axis runs across, or wraps like text.
class ChipSheet extends Sheet {
  constructor(place, moves, settings) {
    super();
    Object.assign(this, { place, settings, name: place.name, scope: place.scope, shape: place.shown });
    this.moves = moves.filter((part) => part.place === place);
    this.size = product(this.shape);
    const long = this.shape.filter((size) => size > 1);
    const wrap = Math.max(SHORTEST_WRAP, 2 ** Math.ceil(Math.log2(this.size) / 2));
    this.columns = long.length > 1 ? long.at(-1) : Math.min(this.size, wrap);
    this.rows = Math.ceil(this.size / this.columns);
    const room = this.rows <= 8 ? LONGEST_SIDE : SHEET_ROOM;
    // Cells are square, unless that would leave a thin buffer too thin to point at.
    const side = Math.max(Math.min(Math.floor(room / Math.max(this.rows, this.columns)), LARGEST_CELL), 2);
    const length = (count) => Math.min(count * Math.max(side, count <= 4 ? 8 : 0), LONGEST_SIDE);
    const [width, height] = [length(this.columns), length(this.rows)];
    this.canvas = make("canvas", { width: Math.max(width, Math.min(this.columns, MOST_CELLS)) });
    this.canvas.height = Math.max(height, Math.min(this.rows, MOST_CELLS));
    this.element = make("div", { className: "cells" }, this.canvas);
    Object.assign(this.element.style, { width: `${width}px`, height: `${height}px` });
    this.addOverlay();
    this.role = make("span", { className: "role" });
    this.range = make("div", { className: "range" });
    const { words } = settings;
    const about = `${words[`scope_${place.scope}`]} ${this.shape.length ? `[${this.shape.join(", ")}]` : ""}`;
    const title = make("div", {}, make("b", {}, place.name), " ", this.role);
    this.figure = make(
      "div",
      { className: "sheet" },
      title,
      make("div", {}, about),
      this.element,
      this.range,
    );
    this.figure.dataset.chip = place.name;
  }

  positionIn(row, column) {
    return row * this.columns + column < this.size ? row * this.columns + column : -1;
  }

  cellOf(position) {
    return [Math.floor(position / this.columns), position % this.columns];
  }

  // As it is after a step of the tape.
  show(tape, step) {
    const { words, colours } = this.settings;
    const now = this.moves.filter((part) => part.step === step);
    const role = now.some((part) => part.how !== "load") ? "set" : now.length ? "read" : "";
    this.role.textContent = role && words[`is_${role}`];
    this.figure.style.borderColor = colours[role] ?? "transparent";
    // Memory that is stored under another name, as through T.view, is known from what is loaded from it.
    const isAlias = (part) =>
      part.how === "load" && (tape.partOf(tape.sourceOf(part.ids[0])) ?? part).place !== this.place;
    this.isAlias ??= this.moves.some(isAlias);
    const stores = this.moves.filter((part) => (part.how !== "load" || this.isAlias) && part.step <= step);
    if (stores.length === this.stores) return;
    this.stores = stores.length;
    this.ids = tape.contents(this.place, stores);
    this.draw(tape);
  }

  draw(tape) {
    const { bits, colours, looks } = this.settings;
    const values = Array.from(this.ids, (id) => (id ? tape.valueOf(id) : undefined));
    const finite = values.filter(Number.isFinite);
    const [least, most] = [Math.min, Math.max].map((pick) => finite.reduce((a, b) => pick(a, b), finite[0]));
    // The faintest value is zero, or the nearest to it if all have one sign.
    const [smallest, largest] = [Math.max(least, -most, 0), Math.max(-least, most)];
    const strength = (value) =>
      largest > smallest ? (Math.abs(value) - smallest) / (largest - smallest) : 1;
    const only = this.size === 1 && values[0] !== undefined ? numberText(values[0]) : "";
    const extremes = [...new Set(finite.length ? [least, most] : [])].map((value) => numberText(value, 3));
    this.range.textContent = only || extremes.join(" … ") || "\u00a0";

    const pen = this.canvas.getContext("2d");
    const [across, down] = [this.canvas.width / this.columns, this.canvas.height / this.rows];
    const hatches = Object.keys(looks).map((name) => [name, pen.createPattern(hatch(looks[name]), "repeat")]);
    const patterns = Object.fromEntries(hatches);
    const startsBlank = !this.isAlias && !["var", "value"].includes(this.scope);
    const gap = across >= 5 && down >= 5 ? 1 : 0;
    pen.clearRect(0, 0, this.canvas.width, this.canvas.height);
    this.ids.forEach((id, position) => {
      const [value, marks] = [values[position], id ? tape.marksOf(id) : startsBlank * bits.unwritten];
      const mark = Object.keys(bits).find((name) => marks & bits[name] && patterns[name]);
      const box = [(position % this.columns) * across, Math.floor(position / this.columns) * down];
      const paint = (style, alpha) => {
        Object.assign(pen, { fillStyle: style, globalAlpha: alpha });
        pen.fillRect(...box, across - gap, down - gap);
      };
      if (!Number.isFinite(value)) paint(colours.not_finite, value === undefined || mark ? 0.1 : 1);
      else if (value === 0) paint(colours.not_finite, 0.1);
      else paint(value > 0 ? colours.positive : colours.negative, 0.15 + 0.85 * strength(value) ** 0.7);
      if (mark) paint(patterns[mark], 1);
    });
  }
}

// The pattern of one of the legend's states, as tensors.html draws it.
function hatch({ colour, opacity, hatch: way, ink }) {
  const canvas = make("canvas", { width: 8, height: 8 });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: colour, globalAlpha: opacity });
  pen.fillRect(0, 0, 8, 8);
  Object.assign(pen, { fillStyle: ink, globalAlpha: 1 });
  for (const y of upTo(8)) pen.fillRect({ "/": 7 - y, "\\": y, "|": 3 }[way], y, way === "/" ? 1.5 : 2, 1);
  return canvas;
}

// A small patch of a mark's pattern, or of a colour.
function swatch({ looks, colours }, name) {
  const canvas = make("canvas", { width: 20, height: 13, className: "swatch" });
  const pen = canvas.getContext("2d");
  pen.fillStyle = looks[name] ? pen.createPattern(hatch(looks[name]), "repeat") : colours[name];
  pen.fillRect(0, 0, 20, 13);
  if (name === "chain") pen.clearRect(2, 2, 16, 9);
  return canvas;
}

function chipLegend(settings, hasThreads) {
  const { words } = settings;
  const entries = ["positive", "negative", "not_finite"].map((name) => [name, words[name]]);
  entries.push(...Object.keys(settings.looks).map((name) => [name, words[`mark_${name}`]]));
  entries.push(["chain", words.in_chain], ...(hasThreads ? [["read", words.same_thread]] : []));
  const items = entries.map(([name, text]) => make("span", {}, swatch(settings, name), text));
  return make("div", { className: "legend" }, ...items);
}
