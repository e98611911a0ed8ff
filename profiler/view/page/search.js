// Where a search's matches lie in the tree and in the graph.

import { bySize } from "./boxes.js";

/** @import { Box, BoxTree } from "./boxes.js" */
/** @import { Weight } from "./measure.js" */
/** @import { CallTree } from "./tree.js" */

export const MOST_MATCHES = 1000;

/** @typedef {{box: Box, bound: number}} Candidate No match in the box is wider than `bound`. */

/** Among equals the deeper goes first, since it is nearer to its match. */
const isBefore = (/** @type {Candidate} */ a, /** @type {Candidate} */ b) =>
  (a.bound - b.bound || a.box.depth - b.box.depth) > 0;

/** A binary heap, with the highest bound on top. */
class CandidateHeap {
  /** @type {Candidate[]} */
  #items = [];

  /** @param {Candidate} item */
  push(item) {
    const items = this.#items;
    let at = items.length;
    for (; at && isBefore(item, items[(at - 1) >> 1]); at = (at - 1) >> 1)
      items[at] = items[(at - 1) >> 1];
    items[at] = item;
  }

  pop() {
    const items = this.#items;
    const [top, last] = [items.at(0), items.pop()];
    if (!last || !items.length) return top;
    let at = 0;
    for (let child; (child = 2 * at + 1) < items.length; at = child) {
      if (child + 1 < items.length && isBefore(items[child + 1], items[child])) child++;
      if (!isBefore(items[child], last)) break;
      items[at] = items[child];
    }
    items[at] = last;
    return top;
  }
}

export class Search {
  /**
   * @param {CallTree} tree
   * @param {Uint8Array} matches for each label, whether it matches
   */
  constructor(tree, matches) {
    const { count, parent, label } = tree;
    this.matches = matches;
    /** For each node, whether it or one of its callers matches. */
    this.above = new Uint8Array(count);
    /** Likewise for its callees. */
    this.below = new Uint8Array(count);
    for (let node = 1; node < count; node++)
      this.above[node] = matches[label[node]] | this.above[parent[node]];
    for (let node = count - 1; node; node--) {
      this.below[node] |= matches[label[node]];
      this.below[parent[node]] |= this.below[node];
    }
  }

  /**
   * Of the samples that have a match in the part of their stack that the graph shows.
   * @param {BoxTree} boxes
   */
  weight({ tree, focus, inverted, root }) {
    /** @type {Weight} */
    const sum = [0, 0, 0, 0];
    if (focus && inverted) {
      for (const node of root.nodes) if (this.above[node]) tree.total.addTo(sum, node);
      return sum;
    }
    /** Whether a node is in the graph, and nothing above it there matches. */
    const isOpen = new Uint8Array(tree.count);
    for (const node of root.nodes) isOpen[node] = 1;
    for (let node = 1; node < tree.count; node++) {
      isOpen[node] |= isOpen[tree.parent[node]];
      if (!isOpen[node] || !this.matches[tree.label[node]]) continue;
      tree.total.addTo(sum, node);
      isOpen[node] = 0;
    }
    return sum;
  }

  /**
   * Whether a box matches, or any that lies beyond it.
   * @param {BoxTree} boxes
   * @param {Box} box
   */
  leadsToMatch(boxes, box) {
    const reach = boxes.inverted ? this.above : this.below;
    return box.nodes.some((node) => reach[node]);
  }

  /**
   * For each node, the size of the widest match that is it or lies below it.
   * @param {BoxTree} boxes
   */
  #widestBelow({ tree, measure }) {
    const widest = new Float64Array(tree.count);
    for (let node = tree.count - 1; node; node--) {
      if (this.matches[tree.label[node]]) widest[node] = measure.size(tree.total.at(node));
      widest[tree.parent[node]] = Math.max(widest[tree.parent[node]], widest[node]);
    }
    return widest;
  }

  /**
   * The widest matching boxes that lie within no other, widest first. It opens only the boxes that
   * could hold one of them.
   * @param {BoxTree} boxes
   */
  list(boxes) {
    const widest = boxes.inverted ? undefined : this.#widestBelow(boxes);
    /** @type {(box: Box) => number} */
    const boundOf = (box) => {
      if (this.matches[box.label.id]) return box.size;
      if (widest) return box.nodes.reduce((sum, node) => sum + widest[node], 0);
      return this.leadsToMatch(boxes, box) ? box.size : 0;
    };
    const found = [];
    const pending = new CandidateHeap();
    pending.push({ box: boxes.root, bound: Infinity });
    for (let box; found.length < MOST_MATCHES && (box = pending.pop()?.box);) {
      if (this.matches[box.label.id]) {
        found.push(box);
        continue;
      }
      for (const child of boxes.children(box)) {
        const bound = boundOf(child);
        if (bound) pending.push({ box: child, bound });
      }
    }
    return found.sort(bySize);
  }
}
