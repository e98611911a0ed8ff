// Where a search's matches lie in the tree and in the graph.

import { bySize } from "./boxes.js";

/** @import { Box, BoxTree } from "./boxes.js" */
/** @import { Weight } from "./measure.js" */
/** @import { CallTree } from "./tree.js" */

export const MOST_MATCHES = 1000;

/** A binary heap, with the widest box on top. */
class BoxHeap {
  /** @type {Box[]} */
  #boxes = [];

  /** @param {Box} box */
  push(box) {
    const boxes = this.#boxes;
    let at = boxes.length;
    for (; at && bySize(box, boxes[(at - 1) >> 1]) < 0; at = (at - 1) >> 1)
      boxes[at] = boxes[(at - 1) >> 1];
    boxes[at] = box;
  }

  pop() {
    const boxes = this.#boxes;
    const [top, last] = [boxes.at(0), boxes.pop()];
    if (!last || !boxes.length) return top;
    let at = 0;
    for (let child; (child = 2 * at + 1) < boxes.length; at = child) {
      if (child + 1 < boxes.length && bySize(boxes[child + 1], boxes[child]) < 0) child++;
      if (bySize(last, boxes[child]) <= 0) break;
      boxes[at] = boxes[child];
    }
    boxes[at] = last;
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
   * The widest matching boxes that lie within no other, widest first. No box is wider than its
   * parent, so taking the widest each time finds them in order.
   * @param {BoxTree} boxes
   */
  list(boxes) {
    const found = [];
    const pending = new BoxHeap();
    pending.push(boxes.root);
    for (let box; found.length < MOST_MATCHES && (box = pending.pop());) {
      if (this.matches[box.label.id]) found.push(box);
      else
        for (const child of boxes.children(box))
          if (this.leadsToMatch(boxes, child)) pending.push(child);
    }
    return found;
  }
}
