// The selected samples' stacks, merged by label. It may have millions of nodes and be thousands
// deep, so it is kept in typed arrays and nothing recurses over it.

import { Weights } from "./measure.js";
import { NodeTable } from "./nodes.js";
import { FLAG_RUNNABLE, FLAG_SLEEPING, FLAG_TRUNCATED } from "./profile.js";
import { selectedSpan, selectedThreads } from "./state.js";

/** @import { Profile } from "./profile.js" */
/** @import { Shape } from "./shape.js" */
/** @import { State } from "./state.js" */

// The same tree before it is merged by label, which keeps each call's line and tier. Call 0 is the
// root, and a call comes after its parent.
export class Calls {
  count = 1;

  /** @param {number} capacity at first */
  constructor(capacity) {
    this.parent = new Int32Array(capacity);
    this.node = new Int32Array(capacity);
    this.place = new Int32Array(capacity);
    this.frame = new Int32Array(capacity);
  }

  /**
   * @param {number} parent
   * @param {number} node
   * @param {number} place 0 for a marker, as is `frame`
   * @param {number} frame
   */
  add(parent, node, place, frame) {
    if (this.count === this.parent.length) {
      for (const column of /** @type {const} */ (["parent", "node", "place", "frame"])) {
        const old = this[column];
        (this[column] = new Int32Array(2 * this.count)).set(old);
      }
    }
    this.parent[this.count] = parent;
    this.node[this.count] = node;
    this.place[this.count] = place;
    this.frame[this.count] = frame;
    return this.count++;
  }
}

class TreeBuilder {
  /** @type {number[]} */
  #pending = [];

  /**
   * @param {Shape} shape
   * @param {State} state
   */
  constructor(shape, state) {
    const { profile } = shape;
    const stackCount = profile.stacks.caller.length;
    this.profile = profile;
    this.shape = shape;
    this.nodes = new NodeTable(stackCount + 16);
    this.calls = new Calls(stackCount + 16);
    /** For each sample, the call that has its weight; or 0 if it is not selected. */
    this.leafCalls = new Int32Array(profile.samples.count + 1);
    /** For each stack, the last group that it was added for, and its call in that group. */
    this.stackGroups = new Int32Array(stackCount);
    this.stackCalls = new Int32Array(stackCount);
    for (const [group, samples] of this.#groupSamples(state)) this.#addSamples(group, samples);
  }

  /**
   * The selected samples, in groups whose stacks are treated alike. A group's number is twice the
   * node that its stacks hang from, plus 1 if they lose their runtime's frames.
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
      const group = 2 * base + Number(this.shape.hidesRuntime(samples.stack[id]));
      if (!groups.get(group)?.push(id)) groups.set(group, [id]);
    }
    return groups;
  }

  /**
   * @param {number} group
   * @param {number[]} ids of samples
   */
  #addSamples(group, ids) {
    const { samples, sleeping, runnable } = this.profile;
    this.stackGroups[0] = group;
    this.stackCalls[0] = this.calls.add(0, group >> 1, 0, 0);
    for (const id of ids) {
      let call = this.#addStack(group, samples.stack[id]);
      if (samples.flags[id] & FLAG_SLEEPING) call = this.#addCall(call, sleeping.id, 0, 0);
      if (samples.flags[id] & FLAG_RUNNABLE) call = this.#addCall(call, runnable.id, 0, 0);
      this.leafCalls[id] = call;
    }
  }

  /**
   * @param {number} group
   * @param {number} leaf
   */
  #addStack(group, leaf) {
    const { shape, stackGroups, stackCalls } = this;
    const { caller, frame } = this.profile.stacks;
    for (let stack = leaf; stackGroups[stack] !== group; stack = caller[stack])
      this.#pending.push(stack);
    for (let stack; (stack = this.#pending.pop());) {
      let call = stackCalls[caller[stack]];
      for (const place of shape.places(frame[stack], group % 2 === 1))
        call = this.#addCall(call, shape.labels[place], place, frame[stack]);
      stackGroups[stack] = group;
      stackCalls[stack] = call;
    }
    return stackCalls[leaf];
  }

  /**
   * @param {number} parent a call
   * @param {number} label
   * @param {number} place
   * @param {number} frame
   */
  #addCall(parent, label, place, frame) {
    return this.calls.add(parent, this.nodes.child(this.calls.node[parent], label), place, frame);
  }
}

export class CallTree {
  /**
   * @param {Shape} shape
   * @param {State} state
   */
  constructor(shape, state) {
    const { profile, nodes, calls, leafCalls } = new TreeBuilder(shape, state);
    /** @type {Profile} */
    this.profile = profile;
    this.calls = calls;
    this.leafCalls = leafCalls;
    this.count = nodes.count;
    this.parent = nodes.parent;
    this.label = nodes.label;
    this.firstChild = nodes.firstChild;
    this.nextSibling = nodes.nextSibling;
    this.self = new Weights(profile, this.count);
    this.total = new Weights(profile, this.count);
    this.#weighNodes();

    /** Whether a node has no ancestor of its function, so that recursion can count once. */
    this.isOutermost = new Uint8Array(this.count);
    this.labelSelf = new Weights(profile, profile.labels.length);
    this.labelTotal = new Weights(profile, profile.labels.length);
    this.#weighLabels();
  }

  #weighNodes() {
    const { count, part, weight, step } = this.profile.samples;
    const { width, values } = this.self;
    for (let id = 1; id <= count; id++) {
      if (!this.leafCalls[id]) continue;
      const at = width * this.calls.node[this.leafCalls[id]] + part[id];
      values[at] += weight[id];
      if (step) values[at + 2] += weight[id] * step[id];
    }
    this.total.values.set(values);
    for (let node = this.count - 1; node; node--)
      this.total.add(this.parent[node], this.total, node);
  }

  #weighLabels() {
    const { label, firstChild, nextSibling, labelSelf, labelTotal } = this;
    const rows = Int32Array.from(this.profile.labels, ({ row }) => row);
    const callsOpen = new Int32Array(this.profile.labels.length);
    for (let node = firstChild[0]; node;) {
      const row = rows[label[node]];
      labelSelf.add(row, this.self, node);
      if (!callsOpen[row]++) {
        this.isOutermost[node] = 1;
        labelTotal.add(row, this.total, node);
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
