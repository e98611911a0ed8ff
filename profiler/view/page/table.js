// The table of functions. A search narrows it, and a click on a row focuses the graph on it.

import { element, make, prepareCanvas, swatch } from "./dom.js";
import { changeClass, formatAmount, formatCount, formatShare } from "./measure.js";
import { fitName } from "./names.js";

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
const DIFF_FIGURE_WIDTH = 88;
const FATE_WIDTH = 40;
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
    made.title = formatAmount(measure.size(entry[key]), measure.profile.data.unit);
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
    hint: "While the function itself was running, in that run",
    rank: ({ self }) => measure.compare(self)[key],
    cell: ({ self }) =>
      make(
        "td",
        "",
        self[Number(key === "after")] ? measure.formatValue(measure.compare(self)[key]) : "–",
      ),
  });
  /** @type {(key: string, part: "self" | "total", heading: string) => Column} */
  const change = (key, part, heading) => ({
    key,
    heading,
    hint: `The change in its ${part}; ~ marks sampling noise`,
    rank: (entry) => {
      const { difference, isNoise } = measure.compare(entry[part]);
      // Noise comes after every other change.
      return isNoise ? -1 / (1 + Math.abs(difference)) : Math.abs(difference);
    },
    cell: (entry) => {
      const compared = measure.compare(entry[part]);
      return make("td", changeClass(compared), measure.formatChange(compared));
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
 * A function that was seen once or twice may just have been missed in the other run.
 * @param {Measure} measure
 * @param {Weight} total
 */
function fateOf(measure, total) {
  if (!measure.profile.isDiff || measure.compare(total).isNoise) return "";
  return !total[1] ? "gone" : !total[0] ? "new" : "";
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
  const figureWidth = measure.profile.isDiff ? DIFF_FIGURE_WIDTH : FIGURE_WIDTH;
  const room = element("functions").clientWidth - figures.length * figureWidth - NAME_MARGINS;
  /** @param {Entry} entry */
  const cell = ({ label, total }) => {
    const fate = fateOf(measure, total);
    const made = make(
      "td",
      "name",
      swatch(palette.colour(label.kind)),
      fitName(ruler, label.name, room - (fate ? FATE_WIDTH : 0)),
      make("span", "faint", fate && ` (${fate})`),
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
    element("rows").addEventListener("focusout", () => onPoint(undefined));
    element("rows").addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const rows = /** @type {HTMLElement[]} */ ([...element("rows").children]);
    const at = rows.findIndex((row) => row === event.target);
    const targets = {
      ArrowUp: at - 1,
      ArrowDown: at + 1,
      PageUp: at - 10,
      PageDown: at + 10,
      Home: 0,
      End: rows.length,
    };
    const to = targets[/** @type {keyof targets} */ (event.key)];
    if (event.key === "Enter") rows[at].click();
    else if (to === undefined) return;
    else rows[Math.max(0, Math.min(rows.length - 1, to))].focus();
    event.preventDefault();
    event.stopPropagation();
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

    // The keyboard keeps its place, although the elements are made anew.
    const { activeElement } = document;
    const active = element("functions").contains(activeElement) ? activeElement?.id : undefined;
    element("columns").replaceChildren(...columns.map((each) => this.#heading(each, state.order)));
    element("rows").replaceChildren(
      ...entries.slice(0, this.#limit).map((entry) => this.#row(entry, columns, scene)),
    );
    // Tab stops at one row, and the arrow keys lead to the others.
    element("rows").firstElementChild?.setAttribute("tabindex", "0");
    if (active) document.getElementById(active)?.focus({ preventScroll: true });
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
      const total = tree.labelTotal.at(label.id);
      if (!label.isListed || !measure.size(total) || search?.matches[label.id] === 0) continue;
      const entry = { label, total, self: tree.labelSelf.at(label.id), rank: 0 };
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
    button.id = `order-${key}`;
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
    row.id = `function-${entry.label.id}`;
    row.tabIndex = -1;
    row.onpointerenter = row.onfocus = () => this.onPoint(entry.label);
    row.onclick = () =>
      this.store.update({ focus: isFocus ? "" : entry.label.id.toString(36), zoom: "" });
    return row;
  }
}
