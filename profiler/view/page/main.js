// Joins the parts: turns the state into a scene, shows it, and turns keys into changes of state.
//
// html.c makes one script of all the modules by dropping their imports. So each import takes one
// line, and no two modules use the same name at their top level.

import { BoxTree } from "./boxes.js";
import { SWITCH_KEYS, setUpControls, showControls } from "./controls.js";
import { element, typedElement } from "./dom.js";
import { Graph } from "./graph.js";
import { showFooter, showHeader, showStatus } from "./header.js";
import { Measure, formatShare } from "./measure.js";
import { Palette } from "./palette.js";
import { Profile } from "./profile.js";
import { MOST_MATCHES, Search } from "./search.js";
import { Store } from "./state.js";
import { FunctionTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { Tooltip } from "./tooltip.js";
import { CallTree, weightAt } from "./tree.js";

/** @import { Box } from "./boxes.js" */
/** @import { Scene } from "./painter.js" */

/**
 * The largest change in any function's total share, which sets the scale of a diff's colours.
 * @param {BoxTree} boxes
 */
function findLargestChange({ tree, measure }) {
  return tree.profile.labels.reduce(
    (largest, { id }) =>
      Math.max(largest, Math.abs(measure.compare(weightAt(tree.labelTotal, id)).difference)),
    0,
  );
}

class Page {
  /** @type {Map<string, {inputs: unknown[], result: unknown}>} */
  #cache = new Map();
  #darkSystem = matchMedia("(prefers-color-scheme: dark)");

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.store = new Store(profile, () => this.#show());
    const tooltip = new Tooltip();
    this.graph = new Graph(
      (box) => this.#zoom(box),
      (box, x, y) => {
        tooltip.show(this.scene, box, x, y);
        showStatus(this.scene, box ?? this.scene.zoomed);
      },
    );
    this.timeline = new Timeline(profile, this.store);
    this.table = new FunctionTable(this.store, (label) => this.graph.mark(label));
    this.scene = this.#makeScene();

    showHeader(profile);
    setUpControls(profile, this.store);
    element("next").onclick = () => this.#stepMatch(1);
    element("previous").onclick = () => this.#stepMatch(-1);
    element("theme").onclick = () =>
      this.store.update({ theme: this.scene.palette.isDark ? "light" : "dark" }, "amend");
    this.#darkSystem.onchange = () => this.#show();
    addEventListener("resize", () => this.#show());
    addEventListener("keydown", (event) => this.#onKey(event));
    this.#show();
    element("scroller").focus();
  }

  /**
   * Does a piece of work again only when its inputs have changed.
   * @template T
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => T} work
   * @returns {T}
   */
  #cached(name, inputs, work) {
    let entry = this.#cache.get(name);
    if (!entry?.inputs.every((input, i) => input === inputs[i]))
      this.#cache.set(name, (entry = { inputs, result: work() }));
    return /** @type {T} */ (entry.result);
  }

  /** @returns {Scene} */
  #makeScene() {
    const {
      profile,
      store: { state },
    } = this;
    const isDark = state.theme ? state.theme === "dark" : this.#darkSystem.matches;
    document.documentElement.classList.toggle("dark", isDark);
    const tree = this.#cached(
      "tree",
      [state.task, state.split, state.span, state.inlined, state.kernel, state.merge],
      () => new CallTree(profile, state),
    );
    const boxes = this.#cached(
      "boxes",
      [tree, state.show, state.inverted, state.sorted, state.focus],
      () => new BoxTree(tree, new Measure(profile, weightAt(tree.total, 0), state.show), state),
    );
    return {
      boxes,
      zoomed: boxes.find(state.zoom),
      palette: this.#cached("palette", [isDark], () => new Palette(isDark)),
      search: this.#cached("search", [tree, state.search], () =>
        state.search ? new Search(tree, state.search) : undefined,
      ),
      largestChange: profile.isDiff
        ? this.#cached("change", [tree], () => findLargestChange(boxes))
        : 0,
    };
  }

  #show() {
    const { state } = this.store;
    const scene = (this.scene = this.#makeScene());
    const { boxes, palette, search } = scene;
    showControls(state);
    showFooter(scene, this.store);
    this.#showMatched();
    this.#cached("timeline", [boxes, palette, search], () => this.timeline.show(scene, state));
    element("functions").hidden = !state.table || !this.profile.samples.count;
    if (state.table)
      this.#cached("table", [boxes, palette, search, state.order, innerWidth], () =>
        this.table.show(scene, state),
      );
    this.graph.show(scene);
  }

  #matches() {
    const { boxes, search } = this.scene;
    return this.#cached("matches", [boxes, search], () => search?.list(boxes) ?? []);
  }

  #showMatched() {
    const {
      boxes: { measure },
      search,
      zoomed,
    } = this.scene;
    const matches = this.#matches();
    let text = search ? "no match" : "";
    if (search && measure.size(search.weight)) {
      const change = this.profile.isDiff && measure.compare(search.weight);
      const shares = change ? [change.before, change.after] : [measure.share(search.weight)];
      const count = `${matches.length}${matches.length === MOST_MATCHES ? "+" : ""}`;
      const position = matches.indexOf(zoomed) + 1;
      text = shares.map(formatShare).join(" → ");
      if (position) text += ` · ${position} of ${count}`;
      else text += ` · ${count} ${matches.length === 1 ? "frame" : "frames"}`;
    }
    element("matched").textContent = text;
    for (const id of ["next", "previous"])
      typedElement(id, HTMLButtonElement).disabled = !matches.length;
  }

  /** @param {Box | undefined} box */
  #zoom(box) {
    if (box) this.store.update({ zoom: box.path() });
  }

  /** @param {number} direction */
  #stepMatch(direction) {
    const matches = this.#matches();
    const index = matches.indexOf(this.scene.zoomed);
    this.#zoom(
      matches.at(index < 0 ? Math.min(direction, 0) : (index + direction) % matches.length),
    );
  }

  // Goes to the nearest frame that is wider, since one of the same width would look no different.
  #zoomOut() {
    let box = this.scene.zoomed;
    while (box.parent && box.size === this.scene.zoomed.size) box = box.parent;
    this.#zoom(box);
  }

  #escape() {
    const keys = /** @type {const} */ (["zoom", "focus", "search", "span"]);
    const key = keys.find((each) => this.store.state[each]);
    if (key) this.store.update({ [key]: "" });
  }

  /** @returns {Record<string, (() => void) | undefined>} */
  #keyActions() {
    const {
      graph,
      store,
      scene: { boxes },
    } = this;
    const box = graph.current ?? boxes.root;
    return {
      "/": () => typedElement("search", HTMLInputElement).select(),
      "?": () => element("show-help").click(),
      n: () => this.#stepMatch(1),
      N: () => this.#stepMatch(-1),
      i: () => store.update({ inverted: !store.state.inverted, zoom: "" }),
      f: () => store.update({ focus: box.parent ? box.label.id.toString(36) : "", zoom: "" }),
      c: () => void navigator.clipboard.writeText(boxes.place(box)?.wholeName ?? box.label.name),
      d: () => element("theme").click(),
      Enter: () => this.#zoom(box),
      Backspace: () => this.#zoomOut(),
      Escape: () => this.#escape(),
      ...Object.fromEntries(
        Object.entries(SWITCH_KEYS).map(([key, id]) => [key, () => element(id).click()]),
      ),
    };
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, target } = event;
    if (
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      typedElement("help", HTMLDialogElement).open
    )
      return;
    if (target === element("search")) {
      if (key === "Enter") this.#stepMatch(event.shiftKey ? -1 : 1);
      if (key === "Escape") this.store.update({ search: "" }, "amend");
      if (key === "Escape" || key === "ArrowDown") element("scroller").focus();
      return;
    }
    if (
      target instanceof HTMLSelectElement ||
      (target instanceof HTMLButtonElement && key === "Enter")
    )
      return;
    const action = key.startsWith("Arrow")
      ? () => this.graph.moveCursor(key)
      : this.#keyActions()[key];
    if (!action) return;
    event.preventDefault();
    if (key.startsWith("Arrow")) element("scroller").focus();
    action();
  }
}

new Page(new Profile(JSON.parse(element("profile").textContent ?? "")));
