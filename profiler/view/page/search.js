// Finding frames by name.

import { bySize } from "./boxes.js";

/** @import { Box, BoxTree } from "./boxes.js" */
/** @import { Weight } from "./measure.js" */
/** @import { CallTree } from "./tree.js" */

export const MOST_MATCHES = 1000;

/**
 * Case matters only once a capital is typed. What is no regular expression, such as "operator[",
 * is taken as it stands.
 * @param {string} text
 */
function compilePattern(text) {
  const flags = /[A-Z]/.test(text) ? "" : "i";
  try {
    return new RegExp(text, flags);
  } catch {
    return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
  }
}

export class Search {
  /**
   * @param {CallTree} tree
   * @param {string} text
   */
  constructor(tree, text) {
    const pattern = compilePattern(text);
    const { count, parent, label, self } = tree;
    /** For each label, whether it matches. A pasted name does, whatever signs are in it. */
    this.matches = Uint8Array.from(tree.profile.labels, ({ id, name }) =>
      Number(id > 0 && (pattern.test(name) || name.includes(text))),
    );
    /** For each node, whether it or one of its callers matches. */
    this.above = new Uint8Array(count);
    /** Likewise for its callees. */
    this.below = new Uint8Array(count);
    /** Of the samples with a match anywhere in their stack. @type {Weight} */
    this.weight = [0, 0];
    for (let node = 1; node < count; node++) {
      this.above[node] = this.matches[label[node]] | this.above[parent[node]];
      this.weight[0] += this.above[node] * self[2 * node];
      this.weight[1] += this.above[node] * self[2 * node + 1];
    }
    for (let node = count - 1; node; node--) {
      this.below[node] |= this.matches[label[node]];
      this.below[parent[node]] |= this.below[node];
    }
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
   * The matching boxes that lie within no other, widest first.
   * @param {BoxTree} boxes
   */
  list(boxes) {
    const found = [];
    const pending = [boxes.root];
    for (let box; found.length < MOST_MATCHES && (box = pending.pop());) {
      if (this.matches[box.label.id]) {
        found.push(box);
        continue;
      }
      const leads = boxes.children(box).filter((child) => this.leadsToMatch(boxes, child));
      for (const child of leads.sort(bySize).reverse()) pending.push(child);
    }
    return found.sort(bySize);
  }
}
