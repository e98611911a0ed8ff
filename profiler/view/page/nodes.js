// The nodes of a call tree. Node 0 is the root, and a node comes after its parent.

// Makes one node for each parent and label. Most nodes are an only child, so a first child is found
// through its parent, and only later ones through the hash table.
export class NodeTable {
  count = 1;
  #slots = new Int32Array(1024);
  #slotsUsed = 0;

  /** @param {number} capacity at first */
  constructor(capacity) {
    this.parent = new Int32Array(capacity);
    this.label = new Int32Array(capacity);
    this.firstChild = new Int32Array(capacity);
    this.nextSibling = new Int32Array(capacity);
    this.depth = new Int32Array(capacity);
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
    this.depth[this.count] = this.depth[parent] + 1;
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
      "depth",
    ]);
    for (const column of columns) larger[column].set(this[column]);
    Object.assign(this, larger, { count: this.count });
  }
}
