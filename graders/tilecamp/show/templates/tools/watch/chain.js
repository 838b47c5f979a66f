// The list of the statements that one element came from, the last first.
const MOST_LINKS = 200;
const LINK_VALUES = 4;

// The smallest slices that hold some positions, and how many they are if they do not fill those.
function whereText(words, name, shape, positions) {
  const distinct = new Set(positions);
  if (!distinct.size || !shape.length) return name;
  const [lows, highs] = [shape.map(() => Infinity), shape.map(() => -1)];
  for (const position of distinct) {
    indexOf(shape, position).forEach((at, axis) => {
      [lows[axis], highs[axis]] = [Math.min(lows[axis], at), Math.max(highs[axis], at + 1)];
    });
  }
  const where = elementName(
    name,
    lows.map((low, axis) => (highs[axis] - low > 1 ? `${low}:${highs[axis]}` : low)),
  );
  const isFull = product(lows.map((low, axis) => highs[axis] - low)) === distinct.size;
  return isFull ? where : fill(words.chain_within, { count: distinct.size, where });
}

class ChainList {
  // `located(part)` gives the words for where a part ran, its code and any blame. `open(link)` goes there.
  constructor(tape, lens, settings, located, open, close) {
    Object.assign(this, { tape, lens, settings, located, open, close });
    this.element = make("div", { className: "chain" });
    this.clear();
  }

  clear() {
    this.isOpen = false;
    this.links = [];
    this.element.replaceChildren(this.settings.words.chain_how);
  }

  show(sheet, position, id) {
    const { tape } = this;
    const { words, bits } = this.settings;
    const links = id ? tape.chainOf(id) : [];
    for (const link of links) {
      const { part, lanes } = link;
      link.positions = lanes.flatMap((lane) => tape.positionsOf(part, lane));
      // A load is in the chain only if its source is not. If it has one, the page had no room for that.
      const lost = (lane) => part.how === "load" && tape.sourceOf(part.ids[lane]) !== 0;
      link.marks = lanes.map((lane) => part.marks[lane] | (lost(lane) ? bits.unfollowed : 0));
    }
    [this.isOpen, this.links] = [true, links];
    const element = elementName(sheet.name, indexOf(sheet.shape, position));
    const right = this.lens.rightValue(sheet, position);
    const heading = make(
      "div",
      { className: "heading" },
      make("b", {}, fill(words.chain, { element })),
      right !== undefined && make("span", {}, fill(words.should_be, { value: numberText(right) })),
      make("button", { type: "button", onclick: this.close }, words.close),
    );
    const list = make("div", { className: "links" }, ...this.rows());
    this.element.replaceChildren(heading, make("div", { ariaLive: "polite" }, this.summary()), list);
  }

  summary() {
    const { words, bits } = this.settings;
    if (!this.links.length) return words.chain_none;
    const inputs = new Map();
    for (const { part, lanes, marks } of this.links.filter(({ part }) => part.how === "load").reverse()) {
      const read = lanes.filter((_, at) => part.place.scope === "global" && !marks[at]);
      if (!inputs.has(part.place) && read.length) inputs.set(part.place, []);
      read.forEach((lane) => inputs.get(part.place).push(part.elements[lane]));
    }
    const names = [...inputs].map(([{ name, shape }, positions]) => whereText(words, name, shape, positions));
    const isPartial = this.links.some(({ marks }) => marks.some((each) => each & bits.unfollowed));
    const isInput = names.length && this.links.length === 1;
    const made = isInput ? words.chain_input : fill(words.chain_inputs, { inputs: names.join("; ") });
    return [names.length ? made : !isPartial && words.chain_constants, isPartial && words.chain_partial]
      .filter(Boolean)
      .join(" ");
  }

  // Of a long chain: its two ends, and the loads at which a mark begins.
  rows() {
    const rows = [];
    let [hidden, marked] = [0, 0];
    this.links.forEach((link, at) => {
      const isAtEnd = at < MOST_LINKS / 2 || at >= this.links.length - MOST_LINKS / 4;
      const isMarked = link.part.how === "load" && link.marks.some(Boolean) && marked++ < MOST_LINKS / 4;
      if (!isAtEnd && !isMarked) return hidden++;
      if (hidden) rows.push(make("div", {}, fill(this.settings.words.chain_more, { count: hidden })));
      rows.push(this.row(link));
      hidden = 0;
    });
    return rows;
  }

  // Steps are numbered within the block that is shown.
  relabel() {
    for (const { part, row } of this.links) row?.firstChild.replaceChildren(this.located(part).label);
  }

  row(link) {
    const { words, bits, looks } = this.settings;
    const { part, lanes, marks, positions } = link;
    const { label, code, blame } = this.located(part);
    const digits = lanes.length > 1 ? 4 : 6;
    const values = lanes.slice(0, LINK_VALUES).map((lane) => this.lens.valueText(part.ids[lane], digits));
    const where = whereText(words, part.place.name, part.place.shown, positions);
    const badges = Object.keys(bits).map((name) => {
      const count = marks.filter((each) => each & bits[name]).length;
      const text = words[`mark_${name}`] + (lanes.length > 1 ? ` × ${count}` : "");
      return count > 0 && make("b", { className: "badge" }, looks[name] && swatch(this.settings, name), text);
    });
    const numbers = `${where} = ${values.join(", ")}${lanes.length > LINK_VALUES ? ", …" : ""} `;
    link.row = make(
      "button",
      { type: "button", className: "link", onclick: () => this.open(link) },
      make("span", {}, label),
      make(
        "span",
        { className: "numbers" },
        numbers,
        ...badges,
        blame && make("b", { className: "blame" }, blame),
      ),
      make("span", { className: "code" }, code),
    );
    return link.row;
  }

  // The chain's elements in one sheet. A buffer on the chip is overwritten, so only its present values count.
  positionsIn(sheet) {
    const isHere = ({ place, launch }) =>
      place.scope === "global" && place.name === sheet.name && launch === this.tape.launch;
    if (!sheet.place) return this.links.filter(({ part }) => isHere(part)).flatMap((link) => link.positions);
    return this.links
      .filter(({ part }) => part.place === sheet.place)
      .flatMap(({ part, lanes }) =>
        lanes.flatMap((lane) =>
          this.tape.positionsOf(part, lane).filter((at) => sheet.ids[at] === part.ids[lane]),
        ),
      );
  }
}
