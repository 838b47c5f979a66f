// What the step view says of one element, and the lens: a table of the numbers around it.
const LENS_ROWS = 5;
const LENS_COLUMNS = 5;

class Lens {
  // `idAt(sheet, position)` gives the id that an element has at the current step, or 0.
  constructor(tape, settings, idAt, choose) {
    Object.assign(this, { tape, settings, idAt, choose });
    this.chooser = make("select", { ariaLabel: settings.words.tensor });
    this.words = make("div", { className: "reading", ariaLive: "polite" });
    this.table = make("table");
    this.element = make("div", { className: "lens" }, make("div", {}, this.chooser, this.words), this.table);
    this.expected = new Map(
      settings.expected.map(({ name, elements, values }) => [
        name,
        new Map(Array.from(elements, (position, at) => [position, values[at]])),
      ]),
    );
  }

  rightValue(sheet, position) {
    return sheet.scope === "global" ? this.expected.get(sheet.name)?.get(position) : undefined;
  }

  // Null where it is not known. An empty list stands for all the threads.
  holders({ place }, position, id) {
    if (place.copies > 1) return [Math.floor(position / place.size)];
    if (place.holders) {
      const replicas = place.holders.length / place.size;
      const threads = place.holders.subarray(position * replicas, (position + 1) * replicas);
      return [...new Set(threads)].filter((thread) => thread >= 0).sort((a, b) => a - b);
    }
    const thread = id ? this.tape.partOf(id).threads[this.tape.lanes[id]] : -1;
    if (place.scope === "value" && thread >= 0) return [thread];
    return ["local", "var"].includes(place.scope) || (place.scope === "value" && !place.shape.length)
      ? []
      : null;
  }

  // The other elements that the thread of this one holds.
  companions(sheet, position) {
    const isHeld = sheet.place && sheet.scope !== "shared";
    const [thread] = (isHeld && this.holders(sheet, position, this.idAt(sheet, position))) || [];
    if (thread === undefined) return [];
    return upTo(sheet.size).filter((at) => this.holders(sheet, at, this.idAt(sheet, at))?.includes(thread));
  }

  // Memory belongs to no thread, so for it this says who made the last access.
  threadText(sheet, position, id) {
    const { words } = this.settings;
    if (["global", "shared"].includes(sheet.scope)) {
      if (!id) return "";
      const { how, threads } = this.tape.partOf(id);
      const thread = threads[this.tape.lanes[id]];
      return thread < 0
        ? words.mover_unknown
        : fill(how === "load" ? words.read_by : words.written_by, { thread });
    }
    const threads = this.holders(sheet, position, id);
    if (!threads?.length) return threads ? words.held_by_all : words.holder_unknown;
    const text = fill(threads.length > 1 ? words.held_by_several : words.held_by, {
      threads: threadsText(threads),
    });
    return sheet.place.copies > 1 ? `${text} ${words.row_is_thread}` : text;
  }

  valueText(id, digits) {
    if (!id) return "";
    if (this.tape.marksOf(id) & this.settings.bits.unwritten) return "?";
    const value = this.tape.valueOf(id);
    return value === undefined ? "…" : numberText(value, digits);
  }

  describe(sheet, position) {
    const { words, bits } = this.settings;
    const id = this.idAt(sheet, position);
    const name = elementName(sheet.name, indexOf(sheet.shape, position));
    const right = this.rightValue(sheet, position);
    const marks = Object.keys(bits).filter((mark) => id && this.tape.marksOf(id) & bits[mark]);
    const remarks = [
      !id && (sheet.scope === "global" || sheet.isAlias ? words.untouched : words.unset),
      id && this.tape.valueOf(id) === undefined && words.no_room,
      ...marks.map((mark) => `[${words[`mark_${mark}`]}]`),
      right !== undefined && fill(words.should_be, { value: numberText(right) }),
      this.threadText(sheet, position, id),
    ];
    return [
      make("b", {}, id ? `${name} = ${this.valueText(id)}` : name),
      " ",
      remarks.filter(Boolean).join(" "),
    ];
  }

  show(sheets, sheet, position) {
    this.chooser.replaceChildren(...sheets.map(({ name }) => make("option", {}, name)));
    this.chooser.selectedIndex = sheets.indexOf(sheet);
    this.words.replaceChildren(...this.describe(sheet, position));
    const [row, column] = sheet.cellOf(position) ?? [0, 0];
    const around = (middle, most, count) =>
      upTo(Math.min(most, count), within(middle - (most >> 1), Math.max(count - most + 1, 1)));
    const columns = around(column, LENS_COLUMNS, sheet.columns);
    const grid = around(row, LENS_ROWS, sheet.rows).map((at) =>
      columns.map((each) => sheet.positionIn(at, each)),
    );
    const rows = grid.filter((positions) => positions.some((at) => at >= 0));
    const [across, isVector] = [this.acrossAxis(sheet), sheet.shape.filter((size) => size > 1).length < 2];
    const index = (at) => indexOf(sheet.shape, at);
    const heading = (at, step) => (isVector ? `+${step}` : at < 0 ? "" : index(at)[across]);
    const side = (at) =>
      isVector
        ? at
        : index(at)
            .map((each, axis) => (axis === across ? ":" : each))
            .join(",");
    this.table.hidden = product(sheet.shape) === 1;
    const th = (text) => make("th", {}, String(text));
    this.table.replaceChildren(
      make("tr", {}, th(""), ...(rows[0] ?? []).map((at, step) => th(heading(at, step)))),
      ...rows.map((positions) => {
        const cells = positions.map((at) => this.cell(sheet, at, at === position));
        return make("tr", {}, th(positions[0] < 0 ? "" : side(positions[0])), ...cells);
      }),
    );
  }

  acrossAxis(sheet) {
    return sheet.axes?.at(-1) ?? sheet.shape.findLastIndex((size) => size > 1);
  }

  cell(sheet, position, isChosen) {
    if (position < 0) return make("td");
    const id = this.idAt(sheet, position);
    const isWrong = id && this.rightValue(sheet, position) !== undefined;
    const onclick = () => this.choose(sheet, position);
    const className = `${isChosen ? "chosen" : ""} ${isWrong ? "wrong" : ""}`;
    return make("td", { className, onclick }, this.valueText(id, 3) || "·");
  }
}
