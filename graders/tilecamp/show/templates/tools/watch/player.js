// Adds controls and values to a view. Every block comes as finished HTML, whose parts this shows and hides.
async function play(root, packed, style) {
  const [settings, ...pieces] = await Promise.all(packed.map(unpack));
  // A copy of an output runs its script again.
  root
    .querySelectorAll(":scope > :is(.controls, .chain, .tip, [data-frozen])")
    .forEach((old) => old.remove());
  new Player(root, settings, new Tape(pieces, settings.launch), style).openAtFault();
}

class Player {
  constructor(root, settings, tape, style) {
    Object.assign(this, { root, settings, tape, stage: root.querySelector("[data-shown]") });
    const choose = (sheet, position) => this.choose(sheet, position);
    this.lens = new Lens(tape, settings, (sheet, position) => this.idAt(sheet, position), choose);
    this.lens.chooser.onchange = () => this.chooseSheet(this.lens.chooser.selectedIndex);
    const [located, open] = [(part) => this.located(part), (link) => this.openLink(link)];
    this.chain = new ChainList(tape, this.lens, settings, located, open, () => this.closeChain());
    this.tip = make("div", { className: "tip", hidden: true, role: "tooltip" });
    this.stage.before(this.controls(style));
    root.append(this.chain.element, this.tip);
    Object.assign(root, { tabIndex: 0, role: "group", ariaLabel: settings.words.title });
    this.stage.onclick = (event) => this.clicked(event);
    this.stage.onpointermove = this.stage.onpointerleave = (event) => this.hovered(event);
    takeKeys(this);
  }

  all(selector) {
    return [...this.stage.querySelectorAll(selector)];
  }

  controls(style) {
    const { words, blocks, note } = this.settings;
    this.chooser = make(
      "select",
      { ariaLabel: words.block },
      ...blocks.map(([, name]) => make("option", {}, name)),
    );
    this.slider = make("input", { type: "range", min: 0, ariaLabel: words.step });
    this.chooser.onchange = () => this.showBlock(this.chooser.selectedIndex);
    this.slider.oninput = () => this.showStep(Number(this.slider.value));
    const group = (what, control, move) => {
      const [back, on] = [
        ["‹", "previous", -1],
        ["›", "next", 1],
      ].map(([sign, way, by]) => {
        const title = `${words[way]} ${words[what]}`;
        return make("button", { type: "button", title, ariaLabel: title, onclick: () => move(by) }, sign);
      });
      return make("span", {}, words[what], back, control, on);
    };
    return make(
      "div",
      { className: "controls" },
      make("style", {}, style),
      group("block", this.chooser, (by) => this.showBlock(this.shown + by)),
      group("step", this.slider, (by) => this.showStep(this.step + by)),
      make("small", {}, `${words.keys} ${note}`),
    );
  }

  // Blocks and steps

  openAtFault() {
    const { block, fault } = this.settings;
    this.showBlock(this.placeOfBlock(block));
    this.all("[data-line]:has(b)").forEach(reveal);
    const sheet = this.sheets.find(
      ({ name, shape }) => name === fault.name && shape.length === fault.index.length,
    );
    const position = sheet ? positionOf(sheet.shape, fault.index) : -1;
    if (position < 0) return;
    if (fault.isWrong || sheet.place) this.chain.show(sheet, position, this.madeId(sheet, position));
    this.point(sheet, position);
  }

  placeOfBlock(block) {
    return this.settings.blocks.findIndex(([number]) => number === block);
  }

  // The step stays as it is, so that blocks can be compared.
  showBlock(at) {
    const { blocks, words } = this.settings;
    const hadFocus = this.root.contains(document.activeElement);
    this.chooser.selectedIndex = this.shown = within(at, blocks.length);
    [this.block, , this.stage.innerHTML] = blocks[this.shown];
    this.moves = this.tape.movesOf(this.block);
    const places = new Set(this.moves.map(({ place }) => place).filter(({ scope }) => scope !== "global"));
    this.chips = [...places].map((place) => new ChipSheet(place, this.moves, this.settings));
    this.sheets = [...this.chips, ...this.all("[data-tensor]").map((figure) => new TensorSheet(figure))];
    const figures = make("div", { className: "sheets" }, ...this.chips.map(({ figure }) => figure));
    const hasThreads = this.moves.some(({ place, threads }) => places.has(place) && threads[0] >= 0);
    const legend = chipLegend(this.settings, hasThreads);
    this.onChip = make("div", { className: "chip" }, make("b", {}, words.on_chip), figures, legend);
    this.noValues = make("div", {}, words.no_values);
    const title = make("b", {}, words.in_global);
    this.all("[data-captions]")[0].after(this.noValues, this.onChip, title);
    this.all("[data-top]")[0].append(this.lens.element);
    this.captions = this.all("[data-step]");
    this.chain.relabel();
    this.slider.max = this.captions.length - 1;
    this.showStep(this.step ?? this.captions.findIndex((caption) => caption.style.display === "block"));
    if (hadFocus && !this.root.contains(document.activeElement)) this.root.focus({ preventScroll: true });
  }

  showStep(at) {
    const { past, colours } = this.settings;
    this.slider.value = this.step = within(at, this.captions.length);
    [this.tip.hidden, this.hover] = [true, undefined];
    const caption = this.captions[this.step];
    const number = Number(caption.dataset.step);
    this.captions.forEach((each) => (each.style.display = each === caption ? "block" : "none"));
    for (const layer of this.all("[data-lit]")) {
      const own = Number(layer.dataset.lit);
      layer.style.opacity = number === 0 || own === number ? 1 : own < number ? past : 0;
    }
    const lit = this.all("[data-line]").filter((line) => linesOf(caption).includes(line.dataset.line));
    for (const line of this.all("[data-line]")) {
      line.style.backgroundColor = lit.includes(line) ? colours.line : "transparent";
    }
    if (lit.length) reveal(lit[0]);

    // `at` is the step of the tape. Step 0 shows the values at the end, and one that was not followed none.
    const isFollowed = this.moves.length > 0 && (number ? "at" in caption.dataset : !this.settings.isCut);
    this.at = !isFollowed ? -1 : number ? Number(caption.dataset.at) : Infinity;
    this.chips.forEach((sheet) => sheet.show(this.tape, this.at));
    this.noValues.hidden = isFollowed || this.captions.length === 1;
    this.lens.element.hidden = !isFollowed;
    this.onChip.hidden = !isFollowed || !this.chips.length;
    this.point(...this.subject());
  }

  // The element to look at: one that the step stores, and if possible one that is in the chain or was chosen.
  subject() {
    const part = this.moves.findLast((each) => each.step === this.at || this.at === Infinity);
    const sheet =
      (part && this.sheetOf(part)) ?? this.sheets.find(({ name }) => name === this.cursor?.sheet.name);
    if (!sheet) return [this.sheets[0], this.sheets[0]?.firstPosition()];
    const touched = part ? upTo(part.ids.length).flatMap((lane) => this.tape.positionsOf(part, lane)) : [];
    const chained = this.chain.links.find((link) => link.part === part)?.positions[0];
    const kept = !part || touched.includes(sheet.last) ? sheet.last : undefined;
    return [sheet, chained ?? kept ?? touched.find((each) => sheet.cellOf(each)) ?? sheet.firstPosition()];
  }

  sheetOf({ place }) {
    return this.sheets.find((each) =>
      each.place ? each.place === place : place.scope === "global" && each.name === place.name,
    );
  }

  // Elements

  // A tensor's element is known from this block's accesses so far, its later reads of an input, or other blocks'.
  idAt(sheet, position) {
    if (this.at < 0) return 0;
    if (sheet.place) return sheet.ids[position];
    const { tape } = this;
    const own = tape.lastId(
      this.moves.filter(({ step }) => step <= this.at),
      sheet.name,
      position,
    );
    const later = own || tape.lastId([...this.moves].reverse(), sheet.name, position);
    if (own || later) return own || (tape.partOf(later).how === "load" ? later : 0);
    return tape.lastId(tape.moves, sheet.name, position);
  }

  // The id whose chain a click shows. For a tensor, it is the value that the launch leaves there.
  madeId(sheet, position) {
    const stores = this.tape.moves.filter(({ how }) => how !== "load");
    return (!sheet.place && this.tape.lastId(stores, sheet.name, position)) || this.idAt(sheet, position);
  }

  point(sheet, position) {
    if (!sheet || position < 0) return;
    this.cursor = { sheet, position };
    sheet.last = position;
    this.lens.show(this.sheets, sheet, position);
    this.sheets.forEach((each) => this.mark(each));
    for (const { part, row } of this.chain.links) {
      const isNow = part.step === this.at && part.block === this.block;
      row?.classList.toggle("now", isNow);
      if (row && isNow) reveal(row);
    }
  }

  mark(sheet, hovered = -1) {
    const chosen = this.cursor?.sheet === sheet && this.at >= 0 ? [this.cursor.position] : [];
    const held = hovered < 0 ? [] : this.lens.companions(sheet, hovered);
    sheet.mark(
      this.settings,
      this.chain.positionsIn(sheet),
      held,
      hovered < 0 ? chosen : [...chosen, hovered],
    );
  }

  chooseSheet(at) {
    const sheet = this.sheets[at % this.sheets.length];
    if (sheet) this.point(sheet, sheet.last ?? sheet.firstPosition());
  }

  choose(sheet, position) {
    const id = this.madeId(sheet, position);
    this.chain.show(sheet, position, id);
    const part = id && this.tape.partOf(id);
    if (part && !sheet.place && part.how !== "load") this.openLink({ part, positions: [position] });
    else this.point(sheet, position);
  }

  closeChain() {
    this.chain.clear();
    this.sheets.forEach((each) => this.mark(each));
    this.root.focus({ preventScroll: true });
  }

  moveCursor(down, across) {
    const { sheet, position } = this.cursor ?? {};
    const [row, column] = sheet?.cellOf(position) ?? [0, 0];
    if (sheet)
      this.point(
        sheet,
        sheet.positionIn(within(row + down, sheet.rows), within(column + across, sheet.columns)),
      );
  }

  // Chains

  located({ launch, block, step, site }) {
    const { words, blocks } = this.settings;
    const isHere = launch === this.tape.launch && block === this.block;
    const caption = isHere && this.captions.find(({ dataset }) => Number(dataset.at) === step);
    const name = blocks[this.placeOfBlock(block)]?.[1] ?? block;
    const labels = [
      caption && fill(words.chain_step, { step: caption.dataset.step }),
      block < 0 && "PyTorch",
      block >= 0 && launch !== this.tape.launch && fill(words.chain_launch, { launch }),
      block >= 0 && launch === this.tape.launch && !isHere && fill(words.chain_block, { block: name }),
      site && fill(words.chain_line, { line: site.split(":").at(-1) }),
    ];
    const line = this.all("[data-site]").find(({ dataset }) => dataset.site === site);
    const [code, blame] = ["span", "b"].map((tag) => line?.querySelector(tag)?.textContent.trim());
    return { label: labels.filter(Boolean).join(" · "), code, blame };
  }

  openLink({ part, positions }) {
    const at = part.launch === this.tape.launch ? this.placeOfBlock(part.block) : -1;
    if (at < 0) return;
    if (at !== this.shown) this.showBlock(at);
    const step = this.captions.findIndex(({ dataset }) => Number(dataset.at) === part.step);
    if (step >= 0) this.showStep(step);
    this.point(this.sheetOf(part), positions[0] ?? -1);
  }

  // The mouse

  under(event) {
    const sheet = this.sheets.find(({ element }) => element.contains(event.target));
    return [sheet, sheet && event.type !== "pointerleave" ? sheet.positionAt(event) : -1];
  }

  hovered(event) {
    const [sheet, position] = this.under(event);
    const isShown = position >= 0 && this.at >= 0;
    if (sheet !== this.hover?.sheet || position !== this.hover?.position) {
      if (this.sheets.includes(this.hover?.sheet)) this.mark(this.hover.sheet);
      if (isShown) this.mark(sheet, position);
      if (isShown) this.tip.replaceChildren(...this.lens.describe(sheet, position));
      this.hover = { sheet, position };
    }
    this.tip.hidden = !isShown;
    const { left, top, width } = this.root.getBoundingClientRect();
    const across = Math.max(Math.min(event.clientX - left + 12, width - this.tip.offsetWidth - 8), 0);
    Object.assign(this.tip.style, {
      left: `${across}px`,
      top: `${event.clientY - top - this.tip.offsetHeight - 14}px`,
    });
  }

  clicked(event) {
    if (event.target.closest("select")) return;
    const line = event.target.closest("[data-line]")?.dataset.line;
    const onLine = [...this.captions.keys()].filter((at) => linesOf(this.captions[at]).includes(line));
    if (onLine.length) this.showStep(onLine.find((at) => at > this.step) ?? onLine[0]);
    const [sheet, position] = this.under(event);
    const owner = this.placeOfBlock(Number(event.target.closest("[data-block]")?.dataset.block));
    const isOwn = position >= 0 && this.tape.lastId(this.moves, sheet.name, position);
    const made = position >= 0 && !sheet.place && this.tape.partOf(this.madeId(sheet, position));
    const block = made && made.how !== "load" ? this.placeOfBlock(made.block) : isOwn ? -1 : owner;
    if (block >= 0 && block !== this.shown) this.showBlock(block);
    const again = sheet?.place ? sheet : this.sheets.find((each) => !each.place && each.name === sheet?.name);
    if (position >= 0 && this.moves.length) this.choose(again, position);
    this.hover = undefined;
    this.root.focus({ preventScroll: true });
  }
}

const linesOf = (caption) => caption.dataset.lines.split(" ");
