// Weights by source line and by JIT tier, for one frame of the graph or for a whole function.

/** @import { Box } from "./boxes.js" */
/** @import { Measure } from "./measure.js" */
/** @import { Label, Place } from "./profile.js" */
/** @import { CallTree } from "./tree.js" */

/** @typedef {{place: Place, self: number, total: number}} Line Its sizes are in the measure. */

/** Adds up the calls of one function. */
export class Breakdown {
  /** @type {Map<string, Line>} */
  #byPosition = new Map();
  /** @type {Map<number, Line>} */
  #byPlace = new Map();
  /** @type {Map<string, number>} */
  #tiers = new Map();

  /** @param {CallTree} tree */
  constructor(tree) {
    this.tree = tree;
  }

  /** @param {number} call */
  line(call) {
    const id = this.tree.calls.place[call];
    let line = this.#byPlace.get(id);
    if (!line) {
      const place = this.tree.profile.places[id];
      const position = `${place.line} ${place.file}`;
      line = this.#byPosition.get(position) ?? { place, self: 0, total: 0 };
      this.#byPosition.set(position, line);
      this.#byPlace.set(id, line);
    }
    return line;
  }

  /**
   * @param {number} call
   * @param {number} size
   */
  addTier(call, size) {
    const { calls, profile } = this.tree;
    const own = profile.data.strings[profile.frames.tier[calls.frame[call]]];
    if (!own || !size) return;
    const tier = profile.places[calls.place[call]].caller ? "inlined" : own;
    this.#tiers.set(tier, (this.#tiers.get(tier) ?? 0) + size);
  }

  get lines() {
    return [...this.#byPosition.values()].filter(({ total }) => total);
  }

  /** Markers have none. @returns {Line | undefined} */
  get hottest() {
    return this.lines.sort((a, b) => b.total - a.total).at(0);
  }

  /** Each tier and its share, the largest first. @returns {[string, number][]} */
  get tiers() {
    const tiers = [...this.#tiers].sort((a, b) => b[1] - a[1]);
    const sum = tiers.reduce((all, [, size]) => all + size, 0);
    return tiers.map(([tier, size]) => [tier, size / sum]);
  }
}

export class CallSizes {
  /**
   * @param {CallTree} tree
   * @param {Measure} measure
   */
  constructor(tree, measure) {
    const { calls, leafCalls } = tree;
    const { count, weight, part } = tree.profile.samples;
    this.tree = tree;
    this.self = new Float64Array(calls.count);
    for (let id = 1; id <= count; id++)
      this.self[leafCalls[id]] += weight[id] * measure.scales[part[id]];
    this.total = this.self.slice();
    for (let call = calls.count - 1; call; call--)
      this.total[calls.parent[call]] += this.total[call];
  }

  /**
   * @param {Box} box
   * @param {"self" | "total"} carried which size of its origins the box has
   * @param {number} distance from each of its origins up to its node
   */
  ofBox(box, carried, distance) {
    const { count, node, parent, place } = this.tree.calls;
    const sizes = this[carried];
    const isOrigin = new Uint8Array(this.tree.count);
    for (const origin of box.origins) isOrigin[origin] = 1;
    const breakdown = new Breakdown(this.tree);
    for (let origin = 1; origin < count; origin++) {
      if (!isOrigin[node[origin]]) continue;
      let call = origin;
      for (let i = 0; i < distance; i++) call = parent[call];
      if (!place[call]) continue;
      breakdown.line(call).total += sizes[origin];
      breakdown.addTier(call, sizes[origin]);
    }
    return breakdown;
  }

  /**
   * As in `annotate`, recursion counts once for each line. As in `report`, tiers split self time.
   * @param {Label} label
   */
  ofFunction(label) {
    const { calls, profile } = this.tree;
    const isWanted = Uint8Array.from(profile.labels, ({ row }) => Number(row === label.row));
    /** For each call, the nearest call of the function that is it or lies above it. */
    const nearest = new Int32Array(calls.count);
    const breakdown = new Breakdown(this.tree);
    for (let call = 1; call < calls.count; call++) {
      let outer = (nearest[call] = nearest[calls.parent[call]]);
      if (!calls.place[call] || !isWanted[this.tree.label[calls.node[call]]]) continue;
      nearest[call] = call;
      const line = breakdown.line(call);
      while (outer && breakdown.line(outer) !== line) outer = nearest[calls.parent[outer]];
      line.self += this.self[call];
      line.total += outer ? 0 : this.total[call];
      breakdown.addTier(call, this.self[call]);
    }
    return breakdown;
  }
}
