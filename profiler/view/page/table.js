// The table of functions. A search narrows it, and a click on a row focuses the graph on it.

import { element, make, prepareCanvas, swatch } from "./dom.js";
import { changeClass, formatChange, formatCount, formatShare } from "./measure.js";
import { fitName } from "./names.js";
import { weightAt } from "./tree.js";

/** @import { Measure, Weight } from "./measure.js" */
/** @import { Scene } from "./painter.js" */
/** @import { Label } from "./profile.js" */
/** @import { State, Store } from "./state.js" */

/**
 * @typedef {{label: Label, self: Weight, total: Weight}} Entry
 * @typedef {object} Column
 * @property {string} key as State's `order` has it
 * @property {string} heading
 * @property {string} hint
 * @property {(entry: Entry) => number} rank the highest comes first
 * @property {(entry: Entry) => HTMLElement} cell
 */

const ROWS_AT_A_TIME = 100;

// In pixels, as page.css has them.
const FIGURE_WIDTH = 62;
const NAME_MARGINS = 36;

/**
 * @param {Measure} measure
 * @param {"self" | "total"} key
 * @param {string} heading
 * @param {string} hint
 * @returns {Column}
 */
function shareColumn(measure, key, heading, hint) {
  /** @param {Entry} entry */
  const rank = (entry) => measure.share(entry[key]);
  /** @param {Entry} entry */
  const cell = (entry) => {
    const made = make(
      "td",
      rank(entry) ? "" : "faint",
      rank(entry) ? formatShare(rank(entry)) : "–",
    );
    made.title = `${formatCount(measure.size(entry[key]))} ${measure.profile.data.unit}`;
    return made;
  };
  return { key, heading, hint, rank, cell };
}

/**
 * @param {Measure} measure
 * @returns {Column[]}
 */
function diffColumns(measure) {
  /** @type {(key: "before" | "after", heading: string) => Column} */
  const share = (key, heading) => ({
    key,
    heading,
    hint: "The function's own share of that run",
    rank: ({ self }) => measure.compare(self)[key],
    cell: ({ self }) => make("td", "", formatShare(measure.compare(self)[key])),
  });
  /** @type {(key: string, part: "self" | "total", heading: string) => Column} */
  const change = (key, part, heading) => ({
    key,
    heading,
    hint: `The change in its ${part} share, in points; ~ marks sampling noise`,
    rank: (entry) => {
      const { difference, isNoise } = measure.compare(entry[part]);
      return Math.abs(difference) + (isNoise ? 0 : 1);
    },
    cell: (entry) => {
      const compared = measure.compare(entry[part]);
      return make("td", changeClass(compared), formatChange(compared));
    },
  });
  return [
    share("before", "Before"),
    share("after", "After"),
    change("change", "self", "Self"),
    change("total", "total", "Total"),
  ];
}

/**
 * @param {Scene} scene
 * @returns {Column[]}
 */
function tableColumns({ boxes: { measure }, palette }) {
  const figures = measure.profile.isDiff
    ? diffColumns(measure)
    : [
        shareColumn(measure, "self", "Self", "While the function itself was running"),
        shareColumn(measure, "total", "Total", "While it was anywhere on the stack"),
      ];
  const ruler = prepareCanvas(document.createElement("canvas"), 0, 0);
  const room = element("functions").clientWidth - figures.length * FIGURE_WIDTH - NAME_MARGINS;
  /** @param {Entry} entry */
  const cell = ({ label }) => {
    const made = make(
      "td",
      "name",
      swatch(palette.colour(label.kind)),
      fitName(ruler, label.name, room),
    );
    made.title = label.name;
    return made;
  };
  return [{ key: "name", heading: "Function", hint: "", rank: () => 0, cell }, ...figures];
}

export class FunctionTable {
  #limit = ROWS_AT_A_TIME;

  /**
   * @param {Store} store
   * @param {(label: Label | undefined) => void} onPoint
   */
  constructor(store, onPoint) {
    this.store = store;
    this.onPoint = onPoint;
    element("rows").addEventListener("pointerleave", () => onPoint(undefined));
  }

  /**
   * @param {Scene} scene
   * @param {State} state
   */
  show(scene, state) {
    const columns = tableColumns(scene);
    const key = state.order.replace(/^-/, "");
    const column = columns.find((each) => each.key === key) ?? columns[1];
    const entries = this.#rank(scene, column);
    if (key !== state.order) entries.reverse();

    element("columns").replaceChildren(...columns.map((each) => this.#heading(each, state.order)));
    element("rows").replaceChildren(
      ...entries.slice(0, this.#limit).map((entry) => this.#row(entry, columns, scene)),
    );
    const more = element("more");
    more.hidden = entries.length <= this.#limit;
    more.textContent = `${formatCount(entries.length - this.#limit)} more`;
    more.onclick = () => {
      this.#limit += ROWS_AT_A_TIME;
      this.show(scene, state);
    };
  }

  /**
   * @param {Scene} scene
   * @param {Column} column
   */
  #rank({ boxes: { tree, measure }, search }, column) {
    const entries = [];
    for (const label of tree.profile.labels) {
      const total = weightAt(tree.labelTotal, label.id);
      if (!label.isListed || !measure.size(total) || search?.matches[label.id] === 0)
        continue;
      const entry = { label, total, self: weightAt(tree.labelSelf, label.id), rank: 0 };
      entry.rank = column.rank(entry);
      entries.push(entry);
    }
    /** @type {(a: Entry, b: Entry) => number} */
    const tie = (a, b) =>
      (column.key === "name" ? 0 : measure.size(b.total) - measure.size(a.total)) ||
      (a.label.name < b.label.name ? -1 : 1);
    return entries.sort((a, b) => b.rank - a.rank || tie(a, b));
  }

  /**
   * @param {Column} column
   * @param {string} order
   */
  #heading({ key, heading, hint }, order) {
    const button = make("button", "", heading);
    button.title = hint;
    button.onclick = () => this.store.update({ order: order === key ? `-${key}` : key }, "amend");
    const cell = make("th", key === "name" ? "name" : "", button);
    if (order === key || order === `-${key}`)
      cell.ariaSort = (order === key) === (key === "name") ? "ascending" : "descending";
    return cell;
  }

  /**
   * @param {Entry} entry
   * @param {Column[]} columns
   * @param {Scene} scene
   */
  #row(entry, columns, scene) {
    const row = make("tr", "", ...columns.map((column) => column.cell(entry)));
    const isFocus = entry.label === scene.boxes.focus;
    if (isFocus) row.ariaCurrent = "true";
    row.onpointerenter = () => this.onPoint(entry.label);
    row.tabIndex = 0;
    row.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.stopPropagation();
      row.click();
    };
    row.onclick = () =>
      this.store.update({ focus: isFocus ? "" : entry.label.id.toString(36), zoom: "" });
    return row;
  }
}
