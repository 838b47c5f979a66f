// The values of a run and what each was made from, as tools/watch/tape.py and packing.py have packed them.
async function unpack(text) {
  const packed = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const end = 4 + new DataView(buffer).getUint32(0, true);
  const kinds = { differences: Int32Array, single: Float32Array, double: Float64Array };
  return JSON.parse(new TextDecoder().decode(buffer.slice(4, end)), (_, value) => {
    if (!value?.array) return value;
    const items = new kinds[value.array](value.length);
    const [bytes, width] = [new Uint8Array(items.buffer), items.BYTES_PER_ELEMENT];
    const planes = new Uint8Array(buffer, end + value.at, bytes.length);
    for (let plane = 0; plane < width; plane++) {
      for (let at = 0; at < items.length; at++) bytes[at * width + plane] = planes[plane * items.length + at];
    }
    if (value.array === "differences") for (let at = 1; at < items.length; at++) items[at] += items[at - 1];
    return items;
  });
}

// Every value has an id, and is one lane of a part. A part with a `place` is a load, a store or an atomic.
class Tape {
  constructor(pieces, launch) {
    this.launch = launch;
    this.parts = [];
    const places = new Map();
    for (const piece of pieces) {
      const own = piece.places.map((place) => {
        const key = JSON.stringify([place.name, place.scope, place.shape, place.dtype, place.copies]);
        // A place of which each thread has a copy is shown with one more axis, for the thread.
        const shown = place.copies > 1 ? [place.copies, ...place.shape] : place.shape;
        if (!places.has(key)) places.set(key, { ...place, shown, size: product(place.shape) });
        return places.get(key);
      });
      for (const part of piece.parts) this.parts.push({ ...part, place: own[part.place] });
    }
    this.parts.sort((one, other) => one.ids[0] - other.ids[0]);
    const count = this.parts.reduce((most, part) => Math.max(most, part.ids.at(-1) + 1), 1);
    [this.owners, this.lanes] = [new Int32Array(count).fill(-1), new Int32Array(count)];
    this.parts.forEach((part, number) =>
      part.ids.forEach((id, lane) => ([this.owners[id], this.lanes[id]] = [number, lane])),
    );
    this.moves = this.parts.filter((part) => part.place && part.launch === launch && part.block >= 0);
  }

  movesOf(block) {
    return this.moves.filter((part) => part.block === block);
  }

  partOf(id) {
    return this.parts[this.owners[id]];
  }

  // The id that a load or a store copies. It is 0 if no statement of the run has stored what is loaded.
  sourceOf(id) {
    const { rows, picks } = this.partOf(id).operands[0];
    return rows[picks[this.lanes[id]]];
  }

  // Undefined if the page had no room for it.
  valueOf(id) {
    while (this.partOf(id)?.isCopy) id = this.sourceOf(id);
    return this.partOf(id)?.values?.[this.lanes[id]];
  }

  marksOf(id) {
    return this.partOf(id).marks[this.lanes[id]];
  }

  // Where a lane lies in its place's `shown` shape. A store that all threads make alike is in every copy.
  positionsOf({ place, elements, threads }, lane) {
    if (elements[lane] < 0) return [];
    if (place.copies === 1) return [elements[lane]];
    const copies = threads[lane] < 0 ? upTo(place.copies) : [threads[lane]];
    return copies.map((copy) => copy * place.size + elements[lane]);
  }

  // For each element of a place on the chip, the id that these stores leave there, or 0.
  contents(place, stores) {
    const ids = new Int32Array(place.size * place.copies);
    for (const store of stores) {
      store.ids.forEach((id, lane) => this.positionsOf(store, lane).forEach((at) => (ids[at] = id)));
    }
    return ids;
  }

  // The last of these moves to touch an element of a tensor gives its id; 0 if none does.
  lastId(moves, name, position) {
    for (const part of [...moves].reverse()) {
      const isTensor = part.place.scope === "global" && part.place.name === name;
      const lane = isTensor ? part.elements.lastIndexOf(position) : -1;
      if (lane >= 0) return part.ids[lane];
    }
    return 0;
  }

  // All that a value was made from, the last first: each store, and each load of what no store here made.
  chainOf(end) {
    const [seen, waiting, lanesIn, rowsSeen] = [new Set([end]), [end], new Map(), new Map()];
    while (waiting.length) {
      const id = waiting.pop();
      const [part, lane] = [this.partOf(id), this.lanes[id]];
      if (!part) continue;
      if (part.place && (part.how !== "load" || !this.partOf(this.sourceOf(id)))) {
        if (!lanesIn.has(part)) lanesIn.set(part, []);
        lanesIn.get(part).push(lane);
      }
      for (const operand of part.operands) {
        if (!rowsSeen.has(operand)) rowsSeen.set(operand, new Set());
        const [row, done] = [operand.picks[lane], rowsSeen.get(operand)];
        if (done.has(row)) continue;
        done.add(row);
        for (const source of operand.rows.subarray(row * operand.terms, (row + 1) * operand.terms)) {
          if (!seen.has(source)) waiting.push(source);
          seen.add(source);
        }
      }
    }
    const links = [...lanesIn].map(([part, lanes]) => ({ part, lanes: lanes.sort((a, b) => a - b) }));
    return links.sort((one, other) => other.part.ids[0] - one.part.ids[0]);
  }
}
