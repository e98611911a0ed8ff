// The selected samples' stacks, merged by label. It may have millions of nodes and be thousands
// deep, so it is kept in typed arrays and nothing recurses over it.

import { FLAG_RUNNABLE, FLAG_SLEEPING, FLAG_TRUNCATED } from "./profile.js";
import { selectedSpan, selectedThreads } from "./state.js";

/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
/** @import { Weight } from "./measure.js" */

// Makes one node for each parent and label. Most nodes are an only child, so a first child is found
// through its parent, and only later ones through the hash table.
class NodeTable {
  count = 1;
  #slots = new Int32Array(1024);
  #slotsUsed = 0;

  /** @param {number} capacity at first */
  constructor(capacity) {
    this.parent = new Int32Array(capacity);
    this.label = new Int32Array(capacity);
    this.firstChild = new Int32Array(capacity);
    this.nextSibling = new Int32Array(capacity);
    this.place = new Int32Array(capacity);
    this.placeWeight = new Float32Array(capacity);
  }

  /**
   * @param {number} parent
   * @param {number} label
   */
  child(parent, label) {
    if (this.count === this.parent.length) this.#growNodes();
    const first = this.firstChild[parent];
    if (!first) return (this.firstChild[parent] = this.#add(parent, label));
    if (this.label[first] === label) return first;

    if (2 * this.#slotsUsed > this.#slots.length) this.#growSlots();
    const slot = this.#findSlot(parent, label);
    if (!this.#slots[slot]) {
      const node = (this.#slots[slot] = this.#add(parent, label));
      this.#slotsUsed++;
      this.nextSibling[node] = this.nextSibling[first];
      this.nextSibling[first] = node;
    }
    return this.#slots[slot];
  }

  /**
   * @param {number} parent
   * @param {number} label
   */
  #add(parent, label) {
    this.parent[this.count] = parent;
    this.label[this.count] = label;
    return this.count++;
  }

  /**
   * @param {number} parent
   * @param {number} label
   */
  #findSlot(parent, label) {
    const mask = this.#slots.length - 1;
    const hash = Math.imul(parent, 0x9e3779b1) ^ Math.imul(label, 0x85ebca6b);
    for (let slot = (hash ^ (hash >>> 15)) & mask; ; slot = (slot + 1) & mask) {
      const node = this.#slots[slot];
      if (!node || (this.parent[node] === parent && this.label[node] === label)) return slot;
    }
  }

  #growSlots() {
    const old = this.#slots;
    this.#slots = new Int32Array(4 * old.length);
    for (const node of old)
      if (node) this.#slots[this.#findSlot(this.parent[node], this.label[node])] = node;
  }

  #growNodes() {
    const larger = new NodeTable(2 * this.count);
    const columns = /** @type {const} */ ([
      "parent",
      "label",
      "firstChild",
      "nextSibling",
      "place",
      "placeWeight",
    ]);
    for (const column of columns) larger[column].set(this[column]);
    Object.assign(this, larger, { count: this.count });
  }
}

class TreeBuilder {
  /**
   * @param {Profile} profile
   * @param {State} state
   */
  constructor(profile, state) {
    const stackCount = profile.stacks.caller.length;
    this.profile = profile;
    this.nodes = new NodeTable(stackCount + 16);
    /** For each sample, the node that has its weight; or 0 if it is not selected. */
    this.leaves = new Int32Array(profile.samples.count + 1);
    this.stackNodes = new Int32Array(stackCount);
    this.stackWeights = new Float64Array(stackCount);
    /** For each stack, the last node that it was hung from. */
    this.stackBases = new Int32Array(stackCount);
    this.placeLabels = Int32Array.from(
      profile.places,
      ({ label, plainLabel }) => ((state.merge && plainLabel) || label).id,
    );

    /** For each place, those that are shown for it, outermost first. @type {number[][]} */
    this.shownPlaces = [];
    profile.places.forEach(({ caller, kind }, id) => {
      const outer = caller ? this.shownPlaces[caller] : [];
      const isHidden = (caller && !state.inlined) || (kind === "kernel" && !state.kernel);
      this.shownPlaces.push(isHidden ? outer : [...outer, id]);
    });
    for (const [base, samples] of this.#groupSamples(state)) this.#addSamples(base, samples);
  }

  /**
   * The selected samples, by the node that their stacks hang from.
   * @param {State} state
   */
  #groupSamples(state) {
    const { samples, threads, truncated } = this.profile;
    const [first, end] = selectedSpan(state);
    const isSelected = selectedThreads(this.profile, state);
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    for (let id = 1; id <= samples.count; id++) {
      if (!isSelected[samples.thread[id]] || samples.slice[id] < first || samples.slice[id] >= end)
        continue;
      const { programLabel, processLabel, threadLabel } = threads[samples.thread[id]];
      let base = this.nodes.child(0, (state.split === "program" ? programLabel : processLabel).id);
      if (state.split === "thread") base = this.nodes.child(base, threadLabel.id);
      if (samples.flags[id] & FLAG_TRUNCATED) base = this.nodes.child(base, truncated.id);
      if (!groups.get(base)?.push(id)) groups.set(base, [id]);
    }
    return groups;
  }

  /**
   * @param {number} base
   * @param {number[]} ids of samples
   */
  #addSamples(base, ids) {
    const { samples, stacks, sleeping, runnable } = this.profile;
    const { stackNodes, stackWeights, stackBases, nodes } = this;
    const used = [];
    for (const id of ids) {
      for (let stack = samples.stack[id]; stack && stackBases[stack] !== base;) {
        stackBases[stack] = base;
        stackWeights[stack] = 0;
        used.push(stack);
        stack = stacks.caller[stack];
      }
      stackWeights[samples.stack[id]] += samples.weight[id];
    }
    const callersFirst = new Int32Array(used).sort();
    for (let i = callersFirst.length; i--;)
      stackWeights[stacks.caller[callersFirst[i]]] += stackWeights[callersFirst[i]];

    stackNodes[0] = base;
    for (let i = 0; i < callersFirst.length; i++) this.#addStack(callersFirst[i]);
    for (const id of ids) {
      let node = stackNodes[samples.stack[id]];
      if (samples.flags[id] & FLAG_SLEEPING) node = nodes.child(node, sleeping.id);
      if (samples.flags[id] & FLAG_RUNNABLE) node = nodes.child(node, runnable.id);
      this.leaves[id] = node;
    }
  }

  /**
   * Of the places that merge into a node, it keeps that of the heaviest stack.
   * @param {number} stack whose caller has been added
   */
  #addStack(stack) {
    const {
      nodes,
      profile: { stacks },
    } = this;
    let node = this.stackNodes[stacks.caller[stack]];
    for (const place of this.shownPlaces[stacks.place[stack]]) {
      node = nodes.child(node, this.placeLabels[place]);
      if (this.stackWeights[stack] > nodes.placeWeight[node]) {
        nodes.placeWeight[node] = this.stackWeights[stack];
        nodes.place[node] = place;
      }
    }
    this.stackNodes[stack] = node;
  }
}

/**
 * @param {Float64Array} weights both parts of each, side by side
 * @param {number} index
 * @returns {Weight}
 */
export function weightAt(weights, index) {
  return [weights[2 * index], weights[2 * index + 1]];
}

// Node 0 is the root, and a node comes after its parent.
export class CallTree {
  /**
   * @param {Profile} profile
   * @param {State} state
   */
  constructor(profile, state) {
    const { nodes, leaves } = new TreeBuilder(profile, state);
    this.profile = profile;
    this.leaves = leaves;
    this.count = nodes.count;
    this.parent = nodes.parent;
    this.label = nodes.label;
    this.place = nodes.place;
    this.firstChild = nodes.firstChild;
    this.nextSibling = nodes.nextSibling;
    this.self = new Float64Array(2 * this.count);
    const { part, weight } = profile.samples;
    leaves.forEach((node, id) => node && (this.self[2 * node + part[id]] += weight[id]));
    this.total = this.self.slice();
    this.#addUpTotals();

    /** Whether a node has no ancestor of its function, so that recursion can count once. */
    this.isOutermost = new Uint8Array(this.count);
    this.labelSelf = new Float64Array(2 * profile.labels.length);
    this.labelTotal = new Float64Array(2 * profile.labels.length);
    this.#weighLabels();
  }

  #addUpTotals() {
    const { total } = this;
    for (let node = this.count - 1; node; node--) {
      const parent = this.parent[node];
      total[2 * parent] += total[2 * node];
      total[2 * parent + 1] += total[2 * node + 1];
    }
  }

  #weighLabels() {
    const { label, firstChild, nextSibling, labelSelf, labelTotal } = this;
    const rows = Int32Array.from(this.profile.labels, ({ row }) => row);
    const callsOpen = new Int32Array(this.profile.labels.length);
    for (let node = firstChild[0]; node;) {
      const row = rows[label[node]];
      this.isOutermost[node] = callsOpen[row]++ ? 0 : 1;
      for (let part = 0; part < 2; part++) {
        labelSelf[2 * row + part] += this.self[2 * node + part];
        labelTotal[2 * row + part] += this.isOutermost[node] * this.total[2 * node + part];
      }
      let next = firstChild[node];
      for (; !next && node; node = this.parent[node]) {
        callsOpen[rows[label[node]]]--;
        next = nextSibling[node];
      }
      node = next;
    }
  }
}
