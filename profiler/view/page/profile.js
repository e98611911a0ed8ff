// The profile that html_data.c and html_tables.c embedded. In every table, row 0 means "none".

/**
 * @typedef {"task" | "truncated" | "native" | "inlined" | "jit" | "kernel" | "sleeping"
 *   | "runnable"} Kind
 * @typedef {{count: number, digits: string}} Packed
 * @typedef {{pid: number, tid: number, program: string, name: string}} Thread
 *
 * @typedef {object} Label What frames are merged by.
 * @property {number} id
 * @property {string} name
 * @property {Kind} kind
 * @property {number} row the id of the label that it counts with: as in `report`, a function's
 *   inlined copies are one row with it
 * @property {number} merged the id of the label that it becomes when tiers are merged
 * @property {boolean} isListed in the table of functions
 * @property {boolean} canHide a switch leaves out some of its frames
 *
 * @typedef {object} Place A line in a function.
 * @property {number} caller the place where the function was inlined
 * @property {Kind} kind of the code that holds it
 * @property {string} wholeName
 * @property {string} object
 * @property {string} file
 * @property {number} line
 * @property {Label} label
 * @property {Label} mergedLabel for when tiers are merged
 *
 * @typedef {object} Run
 * @property {string} title
 * @property {[value: string, label: string, isPoor: boolean][]} facts
 * @property {string[]} details
 * @property {string[]} remarks
 * @property {number} graveRemarks how many of those, from the first, are warnings
 *
 * @typedef {object} Diff See diff_measure.h.
 * @property {"share" | "time" | "rate"} measure
 * @property {string} unit
 * @property {string} description
 * @property {number[]} scales what a weight of 1 is worth in each run
 * @property {number} noiseLimit
 * @property {number} leastSamples
 *
 * @typedef {object} Embedded Times are in nanoseconds, and 0 if unknown.
 * @property {string} title
 * @property {Run[]} runs two for a diff
 * @property {string} unit
 * @property {number} period
 * @property {number} startTime
 * @property {number} sliceTime
 * @property {Diff} [diff]
 * @property {Record<"byProcess" | "byThread" | "wholeNames" | "noInlined" | "noKernel"
 *   | "showsRuntime" | "mergeTiers", number>} options
 * @property {string[]} strings
 * @property {Packed} functions
 * @property {Packed} places
 * @property {Packed} frames
 * @property {Packed} stacks
 * @property {Packed} threads
 * @property {Packed} samples
 * @property {Packed} spans
 * @property {Packed} source
 */

export const FLAG_SLEEPING = 1;
export const FLAG_RUNNABLE = 2;
export const FLAG_TRUNCATED = 4;
const FLAG_AFTER = 8;

// As in enum profile_frame_kind.
export const FRAME_RUNTIME = 1;
const FRAME_SCRIPT = 2;

/** @type {Kind[]} */
const CODE_KINDS = ["native", "jit", "kernel"];

const DIGIT_VALUES = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((digit, value) => {
  DIGIT_VALUES[digit.charCodeAt(0)] = value;
});

/**
 * @param {Packed} table
 * @param {number} width
 * @returns {Float64Array[]} its columns
 */
export function unpack({ count, digits }, width) {
  const columns = Array.from({ length: width }, () => new Float64Array(count + 1));
  for (let row = 1, at = 0; row <= count; row++) {
    for (let column = 0; column < width; column++) {
      let number = 0;
      for (let scale = 1, digit = 32; digit >= 32; scale *= 32) {
        digit = DIGIT_VALUES[digits.charCodeAt(at++)];
        number += (digit & 31) * scale;
      }
      columns[column][row] = number;
    }
  }
  return columns;
}

export class Profile {
  /** @type {Label[]} */
  labels = [];
  /** @type {Map<string, Label>} */
  #labelsByKey = new Map();

  /** @param {Embedded} data */
  constructor(data) {
    this.data = data;
    this.isDiff = data.diff !== undefined;
    this.label("task", "all");
    this.truncated = this.label("truncated", "[truncated]");
    this.sleeping = this.label("sleeping", "[sleeping]");
    this.runnable = this.label("runnable", "[runnable]");
    this.places = this.#readPlaces();
    for (const { kind, label, mergedLabel } of this.places) {
      this.#countWith(kind, label);
      this.#countWith(kind, mergedLabel);
      if (mergedLabel !== label) label.merged = mergedLabel.id;
    }
    this.threads = this.#readThreads();
    this.frames = this.#readFrames();
    this.stacks = this.#readStacks();
    this.source = this.#readSource();
    /** Whether hiding a runtime's frames would change anything. */
    this.hasRuntime =
      this.frames.kind.includes(FRAME_RUNTIME) && this.frames.kind.includes(FRAME_SCRIPT);

    const [slice, thread, stack, flags, weight, step] = unpack(data.samples, this.isDiff ? 6 : 5);
    for (let row = 1; row < stack.length; row++) stack[row] += stack[row - 1];
    // Weights are kept in two parts: before and after in a diff, or else on and off the CPU.
    const secondPart = this.isDiff ? FLAG_AFTER : FLAG_SLEEPING | FLAG_RUNNABLE;
    this.samples = {
      count: data.samples.count,
      slice: new Int32Array(slice),
      thread: new Int32Array(thread),
      stack: new Int32Array(stack),
      flags: new Uint8Array(flags),
      part: new Uint8Array(flags.length),
      weight,
      /** In a diff, the sum of the squares of its observations, divided by its weight. */
      step,
      whole: [0, 0],
    };
    let [lastSlice, allFlags] = [0, 0];
    for (let row = 1; row < weight.length; row++) {
      this.samples.part[row] = flags[row] & secondPart ? 1 : 0;
      this.samples.whole[this.samples.part[row]] += weight[row];
      lastSlice = Math.max(lastSlice, slice[row]);
      allFlags |= flags[row];
    }
    this.sliceCount = lastSlice + 1;
    this.hasTwoParts = this.samples.part.includes(1);

    /** The kinds of frame that occur. */
    this.kinds = new Set(this.places.slice(1).map((each) => each.label.kind));
    if (allFlags & FLAG_TRUNCATED) this.kinds.add("truncated");
    if (allFlags & FLAG_SLEEPING) this.kinds.add("sleeping");
    if (allFlags & FLAG_RUNNABLE) this.kinds.add("runnable");
  }

  /**
   * Links hold labels' ids, so all of them are made here at the start, in a fixed order.
   * @param {Kind} kind
   * @param {string} name
   */
  label(kind, name) {
    const key = `${kind} ${name}`;
    let label = this.#labelsByKey.get(key);
    if (!label) {
      const id = this.labels.length;
      label = { id, name, kind, row: id, merged: id, isListed: kind !== "task", canHide: false };
      this.labels.push(label);
      this.#labelsByKey.set(key, label);
    }
    return label;
  }

  /**
   * @param {Kind} kind of the function that has the label's name, if there is one
   * @param {Label} label
   */
  #countWith(kind, label) {
    label.row = this.#labelsByKey.get(`${kind} ${label.name}`)?.id ?? label.row;
    label.isListed = true;
  }

  /** @returns {Place[]} */
  #readPlaces() {
    const { strings, options } = this.data;
    const [kinds, names, wholeNames, plainNames, objects] = unpack(this.data.functions, 5);
    const [callers, lines, functions, files] = unpack(this.data.places, 4);
    return Array.from(functions, (id, row) => {
      const kind = CODE_KINDS[kinds[id]];
      const shownAs = callers[row] ? "inlined" : kind;
      const wholeName = strings[wholeNames[id] || names[id]];
      const name = options.wholeNames ? wholeName : strings[names[id]];
      return {
        caller: callers[row],
        kind,
        wholeName,
        object: strings[objects[id]],
        file: strings[files[row]],
        line: lines[row],
        label: this.label(shownAs, name),
        mergedLabel: this.label(kind === "jit" ? kind : shownAs, strings[plainNames[id]] || name),
      };
    });
  }

  #readFrames() {
    const [place, kind, tier] = unpack(this.data.frames, 3);
    place.forEach((id, row) => {
      const { label, caller } = this.places[id];
      label.canHide ||= kind[row] === FRAME_RUNTIME || caller > 0;
    });
    return { place: new Int32Array(place), kind: new Uint8Array(kind), tier: new Int32Array(tier) };
  }

  #readStacks() {
    const [distance, frame] = unpack(this.data.stacks, 2);
    const caller = new Int32Array(distance.length);
    const hasScript = new Uint8Array(distance.length);
    for (let row = 1; row < distance.length; row++) {
      caller[row] = row - distance[row];
      hasScript[row] = this.frames.kind[frame[row]] === FRAME_SCRIPT ? 1 : hasScript[caller[row]];
    }
    return { caller, frame: new Int32Array(frame), hasScript };
  }

  /** The lines that `flame --with-source` added, by file and then by number. */
  #readSource() {
    const { strings, source } = this.data;
    const [files, lines, texts, areNewer] = unpack(source, 4);
    /** @type {Map<string, {isNewer: boolean, lines: Map<number, string>}>} */
    const byFile = new Map();
    for (let row = 1; row <= source.count; row++) {
      const name = strings[files[row]];
      const file = byFile.get(name) ?? { isNewer: areNewer[row] > 0, lines: new Map() };
      file.lines.set(lines[row], strings[texts[row]]);
      byFile.set(name, file);
    }
    return byFile;
  }

  #readThreads() {
    const [pids, tids, programs, names] = unpack(this.data.threads, 4);
    /** @type {(name: string, number: number) => Label} */
    const numbered = (name, number) => this.label("task", number ? `${name} (${number})` : name);
    return Array.from(pids, (pid, row) => {
      const program = this.data.strings[programs[row]] || "[unknown]";
      const name = this.data.strings[names[row]] || program;
      // The first name on a folded line may be a function: see outline_root.
      if (programs[row] && !pid && !tids[row] && !names[row])
        this.#countWith("native", numbered(program, 0));
      return {
        pid,
        tid: tids[row],
        program,
        name,
        programLabel: numbered(program, 0),
        processLabel: numbered(program, pid),
        threadLabel: numbered(name, tids[row]),
      };
    });
  }
}
