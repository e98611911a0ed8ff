// Samples over time. A drag selects a span, and a click selects everything again.

import { prepareCanvas, typedElement } from "./dom.js";
import { formatTime } from "./measure.js";
import { FLAG_RUNNABLE } from "./profile.js";
import { selectedSpan, selectedThreads } from "./state.js";

/** @import { Scene } from "./painter.js" */
/** @import { Kind, Profile } from "./profile.js" */
/** @import { State, Store } from "./state.js" */

const AXIS_HEIGHT = 15;

// From the bottom up: what the search matches, and then the rest by what was running.
const LAYERS = /** @type {const} */ (["match", "native", "jit", "kernel", "runnable", "sleeping"]);

export class Timeline {
  #canvas = typedElement("timeline", HTMLCanvasElement);
  /** For each layer, its size in each slice. @type {Float64Array[]} */
  #series = [];
  /** @type {Scene | undefined} */
  #scene;
  /** Where a drag began and where it has got to, in pixels. @type {number[] | undefined} */
  #drag;

  /**
   * @param {Profile} profile
   * @param {Store} store
   */
  constructor(profile, store) {
    this.profile = profile;
    this.store = store;
    const canvas = this.#canvas;
    canvas.hidden = !profile.data.sliceTime;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.#drag = [event.offsetX, event.offsetX];
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!this.#drag) return;
      this.#drag[1] = event.offsetX;
      this.#draw();
    });
    canvas.addEventListener("pointerup", () => {
      if (!this.#drag) return;
      const isClick = Math.abs(this.#drag[1] - this.#drag[0]) < 3;
      store.update({ span: isClick ? "" : this.#span().join("-") });
    });
    canvas.addEventListener("lostpointercapture", () => {
      this.#drag = undefined;
      this.#draw();
    });
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  /**
   * @param {Scene} scene
   * @param {State} state
   */
  show(scene, state) {
    if (this.#canvas.hidden) return;
    const { samples, stacks, places, sliceCount } = this.profile;
    const { tree, measure } = scene.boxes;
    const isSelected = selectedThreads(this.profile, state);
    this.#series = LAYERS.map(() => new Float64Array(sliceCount));
    for (let id = 1; id <= samples.count; id++) {
      if (!isSelected[samples.thread[id]]) continue;
      const size = samples.weight[id] * measure.scales[samples.part[id]];
      /** @type {Kind | "match"} */
      let layer = places[stacks.place[samples.stack[id]]].kind;
      if (samples.part[id]) layer = samples.flags[id] & FLAG_RUNNABLE ? "runnable" : "sleeping";
      if (scene.search?.above[tree.leaves[id]]) layer = "match";
      this.#series[LAYERS.findIndex((each) => each === layer)][samples.slice[id]] += size;
    }
    this.#scene = scene;
    this.#draw();
  }

  /** The slices being dragged over, or else those that are selected. */
  #span() {
    const count = this.profile.sliceCount;
    if (!this.#drag) return selectedSpan(this.store.state).map((slice) => Math.min(slice, count));
    const slices = this.#drag.map((x) =>
      Math.max(0, Math.min(count - 1, Math.floor((x * count) / this.#canvas.clientWidth))),
    );
    return [Math.min(...slices), Math.max(...slices) + 1];
  }

  #draw() {
    if (!this.#scene) return;
    const { palette } = this.#scene;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const context = prepareCanvas(this.#canvas, width, height);
    const floor = height - AXIS_HEIGHT;
    const totals = this.#series.reduce((sums, series) => sums.map((sum, i) => sum + series[i]));
    const peak = Math.max(1, ...totals);
    /** @param {number} slice */
    const edge = (slice) => Math.round((slice * width) / this.profile.sliceCount);
    const colours = LAYERS.map((layer) => palette.colour(layer));
    const [first, end] = this.#span();

    totals.forEach((_, slice) => {
      context.globalAlpha = slice >= first && slice < end ? 1 : 0.3;
      let y = floor;
      this.#series.forEach((series, i) => {
        const length = (series[slice] / peak) * (floor - 2);
        y -= length;
        context.fillStyle = colours[i];
        context.fillRect(edge(slice), y, edge(slice + 1) - edge(slice), length);
      });
    });
    context.globalAlpha = 1;
    this.#drawAxis(context, palette.faint, width, floor);
    if (end - first < this.profile.sliceCount) {
      context.lineWidth = 2;
      context.strokeStyle = palette.accent;
      context.strokeRect(edge(first), 1, edge(end) - edge(first), floor - 1);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {string} colour
   * @param {number} width
   * @param {number} y
   */
  #drawAxis(context, colour, width, y) {
    const { startTime, sliceTime } = this.profile.data;
    const duration = sliceTime * this.profile.sliceCount;
    const least = (duration * 90) / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    context.font = context.font.replace("12px", "10px");
    context.fillStyle = colour;
    for (let time = Math.ceil(startTime / step) * step; time < startTime + duration; time += step) {
      const x = Math.round(((time - startTime) * width) / duration);
      const text = time < 1e9 && step < 1e8 ? formatTime(time) : `${time / 1e9} s`;
      context.fillRect(x, y, 1, 5);
      if (x + 45 < width) context.fillText(text, x + 4, y + 12);
    }
  }
}
