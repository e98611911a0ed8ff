// The frames of the graph. A box's children are worked out when they are first wanted, so a view
// costs what can be seen of it, even the inverted one, which in full is far larger than the tree.

import { CallSizes } from "./lines.js";

/** @import { Label } from "./profile.js" */
/** @import { Measure, Weight } from "./measure.js" */
/** @import { State } from "./state.js" */
/** @import { CallTree } from "./tree.js" */

export class Box {
  /** The tree's nodes that it merges. @type {number[]} */
  nodes = [];
  /** For each of those, the node whose weight it carries. @type {number[]} */
  origins = [];
  /** @type {Weight} */
  total = [0, 0, 0, 0];
  /** Where it lies across the graph, in the measure's units. */
  start = 0;
  size = 0;
  /** @type {Box[] | undefined} */
  children;

  /**
   * @param {Label} label
   * @param {Box} [parent]
   */
  constructor(label, parent) {
    this.label = label;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** The way here from the root, as State's `zoom` has it. */
  path() {
    const steps = [];
    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent)
      steps.push(box.label.id.toString(36));
    return steps.reverse().join(".");
  }
}

/** @type {(a: Box, b: Box) => number} */
const byName = (a, b) => Number(a.label.name > b.label.name) - Number(a.label.name < b.label.name);
/** @type {(a: Box, b: Box) => number} */
export const bySize = (a, b) => b.size - a.size || byName(a, b);

export class BoxTree {
  /** @type {CallSizes | undefined} */
  #callSizes;

  /**
   * @param {CallTree} tree
   * @param {Measure} measure
   * @param {State} state
   */
  constructor(tree, measure, { inverted, sorted, focus, merge }) {
    this.tree = tree;
    this.measure = measure;
    this.inverted = inverted;
    this.order = sorted || inverted ? bySize : byName;
    const { labels } = tree.profile;
    /** @type {Label | undefined} */
    this.focus = this.#findFunction(labels[parseInt(focus, 36)], merge);
    this.weights = inverted && !this.focus ? tree.self : tree.total;

    this.root = new Box(this.focus ?? labels[0]);
    if (this.focus) {
      for (let node = 1; node < tree.count; node++) {
        if (labels[tree.label[node]].row === this.focus.id && tree.isOutermost[node])
          this.#merge(this.root, node, node);
      }
    } else {
      this.root.nodes = [0];
      this.root.total = tree.total.at(0);
    }
    this.root.size = measure.size(this.root.total);
  }

  /** @param {Box} box */
  children(box) {
    if (box.children) return box.children;
    /** @type {Map<number, Box>} */
    const byLabel = new Map();
    this.#eachStep(box, (node, origin) => {
      const id = this.tree.label[node];
      let child = byLabel.get(id);
      if (!child) byLabel.set(id, (child = new Box(this.tree.profile.labels[id], box)));
      this.#merge(child, node, origin);
    });
    for (const child of byLabel.values()) child.size = this.measure.size(child.total);
    box.children = [...byLabel.values()].filter((child) => child.size).sort(this.order);
    let start = box.start;
    for (const child of box.children) {
      child.start = start;
      start += child.size;
    }
    return box.children;
  }

  /**
   * The box at the end of a path, which may have been made under other switches. A step that they
   * have removed becomes another tier of its function, or else is passed over.
   * @param {string} path
   */
  find(path) {
    let box = this.root;
    for (const step of path.split(".")) {
      const label = this.tree.profile.labels[parseInt(step, 36)];
      if (!label) continue;
      box =
        this.#findStep(box, (each) => each === label) ??
        this.#findStep(box, (each) => each.merged === label.merged) ??
        box;
    }
    return box;
  }

  /**
   * The widest child whose label fits. The search goes on through frames that a switch may have
   * added.
   * @param {Box} box
   * @param {(label: Label) => boolean} fits
   */
  #findStep(box, fits) {
    for (let parents = [box]; parents.length;) {
      const row = parents.flatMap((parent) => this.children(parent)).sort(bySize);
      const found = row.find((child) => fits(child.label));
      if (found) return found;
      parents = row.filter((child) => child.label.canHide);
    }
    return undefined;
  }

  /**
   * The row of a function. A merged function that is no longer merged becomes its heaviest tier.
   * @param {Label | undefined} label
   * @param {boolean} mergesTiers
   */
  #findFunction(label, mergesTiers) {
    if (!label) return undefined;
    const { labels } = this.tree.profile;
    const own = labels[labels[mergesTiers ? label.merged : label.id].row];
    /** @param {Label} each */
    const size = (each) => this.measure.size(this.tree.labelTotal.at(each.row));
    if (size(own)) return own;
    const tiers = labels.filter(({ merged }) => merged === own.id);
    return labels[tiers.reduce((best, each) => (size(each) > size(best) ? each : best), own).row];
  }

  /**
   * The box that covers a position at some depth.
   * @param {number} position
   * @param {number} depth
   */
  at(position, depth) {
    /** @type {Box | undefined} */
    let box = this.root;
    while (box && box.depth < depth)
      box = this.children(box).find(
        ({ start, size }) => position >= start && position < start + size,
      );
    return box;
  }

  /**
   * The part of a box's weight in which its function was the one running.
   * @param {Box} box
   */
  self(box) {
    /** @type {Weight} */
    const sum = [0, 0, 0, 0];
    box.nodes.forEach((node, i) => {
      if (!this.inverted || node === box.origins[i]) this.tree.self.addTo(sum, node);
    });
    return sum;
  }

  get callSizes() {
    return (this.#callSizes ??= new CallSizes(this.tree, this.measure));
  }

  /**
   * A box's size by line and by tier.
   * @param {Box} box
   */
  breakdown(box) {
    if (!this.inverted) return this.callSizes.ofBox(box, "total", 0);
    return this.focus
      ? this.callSizes.ofBox(box, "total", box.depth)
      : this.callSizes.ofBox(box, "self", box.depth - 1);
  }

  /**
   * @param {Box} box
   * @param {number} node
   * @param {number} origin
   */
  #merge(box, node, origin) {
    box.nodes.push(node);
    box.origins.push(origin);
    this.weights.addTo(box.total, origin);
  }

  /**
   * Visits the nodes one step further from the graph's root than those of a box.
   * @param {Box} box
   * @param {(node: number, origin: number) => void} visit
   */
  #eachStep(box, visit) {
    const { count, self, parent, firstChild, nextSibling } = this.tree;
    if (!this.inverted) {
      for (const node of box.nodes)
        for (let child = firstChild[node]; child; child = nextSibling[child]) visit(child, child);
    } else if (box.parent || this.focus) {
      box.nodes.forEach((node, i) => parent[node] && visit(parent[node], box.origins[i]));
    } else {
      for (let node = 1; node < count; node++) if (self.has(node)) visit(node, node);
    }
  }
}
