// Samples over time. A drag or the arrow keys select a span, and a click selects everything again.

import { AXIS_HEIGHT, drawAxis } from "./axis.js";
import { prepareCanvas, typedElement } from "./dom.js";
import { FLAG_RUNNABLE } from "./profile.js";
import { parseRange, selectedSpan, selectedThreads } from "./state.js";

/** @import { Scene } from "./painter.js" */
/** @import { Profile } from "./profile.js" */
/** @import { State, Store } from "./state.js" */

// An arrow key moves by this part of the whole.
const KEY_STEP = 1 / 20;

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
      this.draw();
    });
    canvas.addEventListener("pointerup", () => {
      if (!this.#drag) return;
      const isClick = Math.abs(this.#drag[1] - this.#drag[0]) < 3;
      store.update({ span: isClick ? "" : this.#span().join("-") });
    });
    canvas.addEventListener("lostpointercapture", () => {
      this.#drag = undefined;
      this.draw();
    });
    canvas.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  /**
   * The left and right arrows move the span, or with Shift its end.
   * @param {KeyboardEvent} event
   */
  #onKey(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    const count = this.profile.sliceCount;
    const step = Math.ceil(count * KEY_STEP);
    const old = parseRange(this.store.state.span);
    let [first, end] = old ?? (direction > 0 ? [0, step] : [count - step, count]);
    if (old && event.shiftKey) {
      end = Math.max(first + 1, Math.min(count, end + direction * step));
    } else if (old) {
      const shift = Math.max(-first, Math.min(count - end, direction * step));
      [first, end] = [first + shift, end + shift];
    }
    this.store.update({ span: `${first}-${end}` }, old ? "amend" : "step");
  }

  /**
   * Adds the samples up for `draw`.
   * @param {Scene} scene
   * @param {State} state
   */
  count(scene, state) {
    if (this.#canvas.hidden) return;
    const { samples, stacks, frames, places, sliceCount } = this.profile;
    const { tree, measure } = scene.boxes;
    const isSelected = selectedThreads(this.profile, state);
    this.#series = LAYERS.map(() => new Float64Array(sliceCount));
    const layers = Object.fromEntries(LAYERS.map((layer, i) => [layer, i]));
    const placeLayers = Uint8Array.from(places, ({ kind }) => layers[kind]);
    for (let id = 1; id <= samples.count; id++) {
      if (!isSelected[samples.thread[id]]) continue;
      // As in the graph, hidden frames count with the one that remains.
      const call = tree.leafCalls[id];
      const leaf = call ? tree.calls.place[call] : frames.place[stacks.frame[samples.stack[id]]];
      let layer = placeLayers[leaf];
      if (samples.part[id])
        layer = samples.flags[id] & FLAG_RUNNABLE ? layers.runnable : layers.sleeping;
      if (scene.search?.above[tree.calls.node[call]]) layer = layers.match;
      this.#series[layer][samples.slice[id]] +=
        samples.weight[id] * measure.scales[samples.part[id]];
    }
    this.#scene = scene;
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

  draw() {
    if (!this.#scene || this.#canvas.hidden) return;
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
    const { startTime: start, sliceTime } = this.profile.data;
    const times = { start, end: start + sliceTime * this.profile.sliceCount };
    drawAxis(context, palette.faint, times, width, floor);
    const zoom = this.store.state.chart && parseRange(this.store.state.window);
    if (zoom) {
      const [left, right] = zoom.map((time) => edge((1000 * time - start) / sliceTime));
      context.lineWidth = 1;
      context.strokeStyle = palette.text;
      context.strokeRect(left + 0.5, 0.5, Math.max(1, right - left - 1), floor - 1);
    }
    if (end - first < this.profile.sliceCount) {
      context.lineWidth = 2;
      context.strokeStyle = palette.accent;
      context.strokeRect(edge(first), 1, edge(end) - edge(first), floor - 1);
    }
  }
}
