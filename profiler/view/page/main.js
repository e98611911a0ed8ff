// Joins the parts: turns the state into a scene, shows it, and turns keys into changes of state.
//
// html.c makes one script of all the modules by dropping their imports. So each import takes one
// line, and no two modules use the same name at their top level.

import { BoxTree } from "./boxes.js";
import { Chart } from "./chart.js";
import { SWITCH_KEYS, setUpControls, showControls } from "./controls.js";
import { showDetails } from "./details.js";
import { element, typedElement } from "./dom.js";
import { Finder } from "./finder.js";
import { Graph } from "./graph.js";
import { showFooter, showHeader, showStatus } from "./header.js";
import { Measure } from "./measure.js";
import { Palette } from "./palette.js";
import { Profile } from "./profile.js";
import { Search } from "./search.js";
import { Shape } from "./shape.js";
import { Store } from "./state.js";
import { FunctionTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { Tooltip, describeBox } from "./tooltip.js";
import { Spans, Tracks } from "./tracks.js";
import { CallTree } from "./tree.js";

/** @import { Box } from "./boxes.js" */
/** @import { Scene } from "./painter.js" */

/**
 * The largest change in any function's total, which sets the scale of a diff's colours.
 * @param {BoxTree} boxes
 */
function findLargestChange({ tree, measure }) {
  return tree.profile.labels.reduce(
    (largest, { id }) =>
      Math.max(largest, Math.abs(measure.compare(tree.labelTotal.at(id)).difference)),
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
        tooltip.show(box, (each) => describeBox(this.scene, each), x, y);
        showStatus(this.scene, box ?? this.scene.zoomed);
      },
    );
    this.chart = new Chart(this.store, tooltip);
    this.finder = new Finder(profile, this.store);
    this.timeline = new Timeline(profile, this.store);
    this.table = new FunctionTable(this.store, (label) =>
      (this.store.state.chart ? this.chart : this.graph).mark(label),
    );
    this.scene = this.#makeScene();

    showHeader(profile);
    setUpControls(profile, this.store);
    element("theme").onclick = () =>
      this.store.update({ theme: this.scene.palette.isDark ? "light" : "dark" }, "amend");
    this.#darkSystem.onchange = () => this.#show();
    addEventListener("resize", () => this.#show());
    addEventListener("keydown", (event) => this.#onKey(event));
    this.#show();
    this.#focusPicture();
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
    const shape = this.#shape();
    const matches = this.finder.match(state.search);
    const tree = this.#cached(
      "tree",
      [shape, state.task, state.split, state.span],
      () => new CallTree(shape, state),
    );
    const boxes = this.#cached(
      "boxes",
      [tree, state.show, state.inverted, state.sorted, state.focus],
      () => new BoxTree(tree, new Measure(profile, tree.total.at(0), state.show), state),
    );
    return {
      boxes,
      zoomed: boxes.find(state.zoom),
      palette: this.#cached("palette", [isDark], () => new Palette(isDark)),
      search: this.#cached("search", [tree, matches], () => matches && new Search(tree, matches)),
      largestChange: profile.isDiff
        ? this.#cached("change", [tree], () => findLargestChange(boxes))
        : 0,
    };
  }

  #shape() {
    const { state } = this.store;
    return this.#cached(
      "shape",
      [state.inlined, state.kernel, state.runtime, state.merge],
      () => new Shape(this.profile, state),
    );
  }

  #tracks() {
    const spans = this.#cached("spans", [], () => new Spans(this.profile));
    const shape = this.#shape();
    return this.#cached("tracks", [shape], () => new Tracks(spans, shape));
  }

  #show() {
    const { state } = this.store;
    const scene = (this.scene = this.#makeScene());
    const { boxes, palette, search } = scene;
    showControls(state);
    showFooter(scene, this.store);
    this.finder.show(scene);
    this.#cached("timeline", [boxes, palette, search], () => this.timeline.count(scene, state));
    this.timeline.draw();
    this.#showSide();
    if (state.chart) this.chart.show(scene, this.#tracks());
    else this.graph.show(scene);
  }

  // A zoom opens its function's lines only beside the table, where that does not move the graph.
  #showSide() {
    const { state } = this.store;
    const { boxes, palette, search, zoomed } = this.scene;
    const followsZoom = state.table && !state.chart && zoomed.parent;
    const opened = followsZoom ? zoomed.label : boxes.focus;
    element("side").hidden = false;
    element("functions").hidden = !state.table || !this.profile.samples.count;
    this.#cached("details", [boxes, opened], () => showDetails(boxes, opened));
    element("side").hidden = element("functions").hidden && element("details").hidden;
    if (state.table)
      this.#cached("table", [boxes, palette, search, state.order, innerWidth], () =>
        this.table.show(this.scene, state),
      );
  }

  #focusPicture() {
    element(this.store.state.chart ? "chart-scroller" : "scroller").focus();
  }

  /** @param {Box | undefined} box */
  #zoom(box) {
    if (box) this.store.update({ zoom: box.path() });
  }

  // Goes to the nearest frame that is wider, since one of the same width would look no different.
  #zoomOut() {
    let box = this.scene.zoomed;
    while (box.parent && box.size === this.scene.zoomed.size) box = box.parent;
    this.#zoom(box);
  }

  #escape() {
    const { state } = this.store;
    const keys = /** @type {const} */ ([
      state.chart ? "window" : "zoom",
      "focus",
      "search",
      "span",
    ]);
    const key = keys.find((each) => state[each]);
    if (key) this.store.update({ [key]: "" });
  }

  /** @returns {Record<string, () => void>} */
  #graphKeyActions() {
    const { graph } = this;
    const arrows = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"];
    return {
      ...Object.fromEntries(arrows.map((key) => [key, () => graph.moveCursor(key)])),
      Enter: () => this.#zoom(graph.current),
      Backspace: () => this.#zoomOut(),
    };
  }

  #copyName() {
    const { boxes } = this.scene;
    const box = this.graph.current ?? boxes.root;
    const name = this.store.state.chart
      ? this.chart.current?.name
      : (boxes.breakdown(box).hottest?.place.wholeName ?? box.label.name);
    if (name) void navigator.clipboard.writeText(name);
  }

  /** @returns {Record<string, (() => void) | undefined>} */
  #keyActions() {
    const { store } = this;
    const { chart, inverted } = store.state;
    const label = chart ? this.chart.current : this.graph.current?.label;
    const isFunction = label?.id && label !== this.scene.boxes.focus;
    return {
      "/": () => typedElement("search", HTMLInputElement).select(),
      "?": () => element("show-help").click(),
      n: () => this.finder.step(1),
      N: () => this.finder.step(-1),
      i: () => store.update({ chart: false, inverted: !inverted, zoom: "" }),
      o: () => store.update({ chart: !chart && store.hasChart }),
      f: () => store.update({ focus: isFunction ? label.id.toString(36) : "", zoom: "" }),
      c: () => this.#copyName(),
      d: () => element("theme").click(),
      Escape: () => this.#escape(),
      ...Object.fromEntries(
        Object.entries(SWITCH_KEYS).map(([key, id]) => [key, () => element(id).click()]),
      ),
      ...(chart ? this.chart.keyActions() : this.#graphKeyActions()),
    };
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, target } = event;
    const isArrow = key.startsWith("Arrow");
    const isForTarget =
      target instanceof HTMLSelectElement ||
      (target instanceof HTMLButtonElement && key === "Enter") ||
      (target === element("details") && isArrow);
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    const action = this.#keyActions()[key];
    if (!action || isForTarget || isModified || typedElement("help", HTMLDialogElement).open)
      return;
    event.preventDefault();
    action();
    if (isArrow || key === "o") this.#focusPicture();
  }
}

new Page(new Profile(JSON.parse(element("profile").textContent ?? "")));
