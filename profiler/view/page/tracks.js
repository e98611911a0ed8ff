// What the flame chart shows: for each thread, its stacks in order of time. Times are microseconds.

import { NodeTable } from "./nodes.js";
import { FLAG_RUNNABLE, FLAG_SLEEPING, FLAG_TRUNCATED, unpack } from "./profile.js";

/** @import { Label, Profile } from "./profile.js" */
/** @import { Shape } from "./shape.js" */

/**
 * @typedef {object} Track One thread's spans, which are rows `first` to before `end`.
 * @property {number} thread
 * @property {number} first
 * @property {number} end
 * @property {number} depth of its deepest stack
 * @property {number} usualDepth that nearly all of its time stays within
 * @property {number} runningTime
 *
 * @typedef {object} ChartFrame A function's unbroken stay on a thread's stack.
 * @property {Track} track
 * @property {Label} label
 * @property {number} depth from 1
 * @property {number} start
 * @property {number} end
 */

// Where several spans share a pixel, the longest of the first so many stands for them.
const SPANS_COMPARED = 8;

const USUAL_SHARE = 0.95; // see Track

/** The stretches of time that a thread spent in one stack. */
export class Spans {
  /** @param {Profile} profile */
  constructor({ data: { spans } }) {
    const [thread, gap, length, stack, flags] = unpack(spans, 5);
    this.thread = thread;
    this.stack = stack;
    this.flags = flags;
    this.start = gap;
    this.end = length;
    this.last = 0;
    for (let row = 1; row <= spans.count; row++) {
      this.start[row] += thread[row] === thread[row - 1] ? this.end[row - 1] : 0;
      this.end[row] += this.start[row];
      this.last = Math.max(this.last, this.end[row]);
    }
  }

  /** @param {number} row */
  isWaiting(row) {
    return (this.flags[row] & (FLAG_SLEEPING | FLAG_RUNNABLE)) !== 0;
  }
}

export class Tracks {
  /** The one that ran longest comes first. @type {Track[]} */
  list = [];
  /** For each kind of root, and with and without a runtime's frames: each stack's node, plus 1. */
  #stackNodes = /** @type {Int32Array[]} */ ([]);
  /** @type {number[]} */
  #pending = [];

  /**
   * @param {Spans} spans
   * @param {Shape} shape
   */
  constructor(spans, shape) {
    this.spans = spans;
    this.shape = shape;
    /** Of the spans that have been looked at. */
    this.nodes = new NodeTable(1024);
    const depths = [this.#stackDepths(false), shape.showsRuntime ? [] : this.#stackDepths(true)];
    /** For each span. */
    this.depths = new Int32Array(spans.thread.length);
    for (let first = 1, row = 1; row < spans.thread.length; row++) {
      const stack = spans.stack[row];
      const markers = (spans.flags[row] & FLAG_TRUNCATED ? 1 : 0) + Number(spans.isWaiting(row));
      this.depths[row] = depths[Number(shape.hidesRuntime(stack))][stack] + markers;
      if (spans.thread[row + 1] === spans.thread[row]) continue;
      this.list.push(this.#makeTrack(first, row + 1));
      first = row + 1;
    }
    this.list.sort((a, b) => b.runningTime - a.runningTime);
  }

  /** @param {boolean} hidesRuntime */
  #stackDepths(hidesRuntime) {
    const { caller, frame } = this.shape.profile.stacks;
    const depths = new Int32Array(caller.length);
    for (let stack = 1; stack < caller.length; stack++)
      depths[stack] = depths[caller[stack]] + this.shape.places(frame[stack], hidesRuntime).length;
    return depths;
  }

  /**
   * @param {number} first
   * @param {number} end
   * @returns {Track}
   */
  #makeTrack(first, end) {
    const { spans } = this;
    const timeByDepth = [0];
    let [time, runningTime] = [0, 0];
    for (let row = first; row < end; row++) {
      const depth = this.depths[row];
      const length = spans.end[row] - spans.start[row];
      while (timeByDepth.length <= depth) timeByDepth.push(0);
      timeByDepth[depth] += length;
      time += length;
      runningTime += spans.isWaiting(row) ? 0 : length;
    }
    let usualDepth = 0;
    for (let within = timeByDepth[0]; within < USUAL_SHARE * time;)
      within += timeByDepth[++usualDepth];
    const depth = timeByDepth.length - 1;
    return { thread: spans.thread[first], first, end, depth, usualDepth, runningTime };
  }

  /**
   * The node of a span's stack. This may replace the arrays of `nodes`.
   * @param {number} span
   */
  leaf(span) {
    const [leaf, flags] = [this.spans.stack[span], this.spans.flags[span]];
    const { nodes, shape } = this;
    const { stacks, truncated, sleeping, runnable } = shape.profile;
    const hidesRuntime = shape.hidesRuntime(leaf);
    const variant = (flags & FLAG_TRUNCATED ? 2 : 0) + Number(hidesRuntime);
    const known = (this.#stackNodes[variant] ??= new Int32Array(stacks.caller.length));
    known[0] ||= 1 + (flags & FLAG_TRUNCATED ? nodes.child(0, truncated.id) : 0);
    for (let stack = leaf; !known[stack]; stack = stacks.caller[stack]) this.#pending.push(stack);
    for (let stack; (stack = this.#pending.pop());) {
      let node = known[stacks.caller[stack]] - 1;
      for (const place of shape.places(stacks.frame[stack], hidesRuntime))
        node = nodes.child(node, shape.labels[place]);
      known[stack] = node + 1;
    }
    if (flags & FLAG_SLEEPING) return nodes.child(known[leaf] - 1, sleeping.id);
    return flags & FLAG_RUNNABLE ? nodes.child(known[leaf] - 1, runnable.id) : known[leaf] - 1;
  }

  /**
   * The span that stands for a stretch of time, or 0 if the thread has none in it.
   * @param {Track} track
   * @param {number} from
   * @param {number} to
   * @param {number[]} scales as Measure has them: 0 leaves out time on, or off, the CPU
   */
  spanWithin(track, from, to, scales) {
    const { start, end } = this.spans;
    let low = track.first;
    for (let high = track.end; low < high;) {
      const middle = (low + high) >> 1;
      if (end[middle] <= from) low = middle + 1;
      else high = middle;
    }
    let [best, longest] = [0, 0];
    for (let row = low; row < Math.min(track.end, low + SPANS_COMPARED); row++) {
      const overlap = Math.min(to, end[row]) - Math.max(from, start[row]);
      if (overlap <= 0) break;
      if (overlap > longest && scales[Number(this.spans.isWaiting(row))])
        [best, longest] = [row, overlap];
    }
    return best;
  }

  /**
   * @param {Track} track
   * @param {number} span
   * @param {number} depth
   * @returns {ChartFrame | undefined}
   */
  frameAt(track, span, depth) {
    const { start, end } = this.spans;
    const { nodes } = this;
    /** @param {number} row */
    const nodeOf = (row) => {
      let node = this.leaf(row);
      while (nodes.depth[node] > depth) node = nodes.parent[node];
      return node;
    };
    const node = nodeOf(span);
    if (nodes.depth[node] !== depth) return undefined;
    let [first, last] = [span, span];
    while (first > track.first && end[first - 1] === start[first] && nodeOf(first - 1) === node)
      first--;
    while (last + 1 < track.end && end[last] === start[last + 1] && nodeOf(last + 1) === node)
      last++;
    const label = this.shape.profile.labels[nodes.label[node]];
    return { track, label, depth, start: start[first], end: end[last] };
  }
}
