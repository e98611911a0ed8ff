// The flame chart: each thread's stacks along an axis of time, with zoom and pan.
//
// As in graph.js, a window-sized canvas stays in place over an element of the full height.

import { AXIS_HEIGHT, drawAxis } from "./axis.js";
import { ChartPainter, LANE_HEADING } from "./chart_painter.js";
import { element, make, prepareCanvas, swatch, typedElement } from "./dom.js";
import { formatTime } from "./measure.js";
import { ROW } from "./painter.js";
import { followPointer } from "./pointer.js";
import { parseRange, selectedThreads } from "./state.js";

/** @import { Scene } from "./painter.js" */
/** @import { Label } from "./profile.js" */
/** @import { Store } from "./state.js" */
/** @import { Tooltip } from "./tooltip.js" */
/** @import { ChartFrame, Track, Tracks } from "./tracks.js" */

/** @typedef {{track: Track, rows: number, top: number, bottom: number}} Lane In pixels. */

const SPARE_ROWS = 4;
const SHORTEST_WINDOW = 100; // microseconds

// Browsers limit how often a page may rewrite its address.
const ADDRESS_DELAY = 150; // milliseconds

export class Chart {
  #scroller = element("chart-scroller");
  #extent = element("chart-extent");
  #canvas = typedElement("chart", HTMLCanvasElement);
  /** @type {{scene: Scene, tracks: Tracks} | undefined} */
  #shown;
  /** @type {Lane[]} */
  #lanes = [];
  /** The times at the two edges. */
  #start = 0;
  #end = 1;
  #addressTimer = 0;
  #isDrawDue = false;
  /** @type {ChartFrame | undefined} */
  #hovered;
  /** @type {Label | undefined} */
  #marked;
  /** @type {{x: number, y: number} | undefined} */
  #grip;
  #hasDragged = false;

  /**
   * @param {Store} store
   * @param {Tooltip} tooltip
   */
  constructor(store, tooltip) {
    this.store = store;
    this.tooltip = tooltip;
    const canvas = this.#canvas;
    followPointer(canvas, {
      find: (event) => {
        const isDrag = this.#hasDragged && (this.#grip || event.type === "click");
        return isDrag ? undefined : this.#frameUnder(event);
      },
      point: (frame, x, y) => this.#hover(frame, x, y),
      choose: (frame) => this.#zoomTo(frame),
    });
    canvas.addEventListener("pointerdown", (event) => {
      this.#hasDragged = false;
      if (!event.button) this.#grip = { x: event.clientX, y: event.clientY };
    });
    canvas.addEventListener("pointermove", (event) => this.#drag(event));
    for (const type of ["pointerup", "pointercancel"])
      addEventListener(type, () => (this.#grip = undefined));
    canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    this.#scroller.addEventListener("scroll", () => this.#hover(undefined, 0, 0));
    new ResizeObserver(() => this.#draw()).observe(this.#scroller);
  }

  /** The function under the pointer. */
  get current() {
    return this.#hovered?.label;
  }

  /**
   * @param {Scene} scene
   * @param {Tracks} tracks
   */
  show(scene, tracks) {
    const { profile } = tracks.shape;
    const { state } = this.store;
    clearTimeout(this.#addressTimer);
    this.#shown = { scene, tracks };
    const isSelected = selectedThreads(profile, state);
    let bottom = AXIS_HEIGHT;
    const selected = tracks.list.filter(({ thread }) => isSelected[thread]);
    this.#lanes = selected.map((track) => {
      // A few deep stacks would push the other threads out of sight.
      const most = selected.length > 1 ? track.usualDepth + SPARE_ROWS : Infinity;
      const [top, rows] = [bottom, Math.min(track.depth, most)];
      bottom += LANE_HEADING + rows * ROW;
      return { track, rows, top, bottom };
    });
    this.#extent.style.height = `max(100%, ${bottom}px)`;

    const { startTime, sliceTime } = profile.data;
    const span = parseRange(state.span)?.map((slice) => (startTime + slice * sliceTime) / 1000);
    const [start, end] = parseRange(state.window) ?? span ?? [0, Infinity];
    this.#setWindow(start, end - start);
    this.#hover(undefined, 0, 0);
    this.#draw();
  }

  /** @param {Label | undefined} label a function to outline wherever it is */
  mark(label) {
    this.#marked = label;
    this.#requestDraw();
  }

  /** @returns {Record<string, () => void>} */
  keyActions() {
    const step = this.#extent.clientWidth / 10;
    return {
      ArrowLeft: () => this.#move(-step, 1, 0),
      ArrowRight: () => this.#move(step, 1, 0),
      ArrowUp: () => this.#scroller.scrollBy(0, -3 * ROW),
      ArrowDown: () => this.#scroller.scrollBy(0, 3 * ROW),
      "+": () => this.#move(0, 1 / 2, 0.5),
      "=": () => this.#move(0, 1 / 2, 0.5),
      "-": () => this.#move(0, 2, 0.5),
      Backspace: () => this.#move(0, 2, 0.5),
      Enter: () => this.#hovered && this.#zoomTo(this.#hovered),
    };
  }

  /**
   * Keeps the window within the profile.
   * @param {number} start
   * @param {number} length
   */
  #setWindow(start, length) {
    if (!this.#shown) return;
    const { spans, shape } = this.#shown.tracks;
    const first = shape.profile.data.startTime / 1000;
    const kept = Math.max(SHORTEST_WINDOW, Math.min(length, spans.last - first));
    this.#start = Math.max(first, Math.min(start, spans.last - kept));
    this.#end = this.#start + kept;
  }

  /**
   * @param {number} pixels to pan by
   * @param {number} factor for the window's length
   * @param {number} pivot the point that a zoom keeps still, from 0 at the left to 1 at the right
   */
  #move(pixels, factor, pivot) {
    const length = this.#end - this.#start;
    const next = Math.max(SHORTEST_WINDOW, length * factor);
    const shift = (pixels * length) / this.#extent.clientWidth + pivot * (length - next);
    this.#setWindow(this.#start + shift, next);
    this.#hover(undefined, 0, 0);
    clearTimeout(this.#addressTimer);
    this.#addressTimer = setTimeout(() => {
      const window = `${Math.round(this.#start)}-${Math.round(this.#end)}`;
      this.store.update({ window }, this.store.state.window ? "amend" : "step");
    }, ADDRESS_DELAY);
  }

  /** @param {ChartFrame} frame */
  #zoomTo({ start, end }) {
    const margin = Math.round((end - start) / 20);
    this.store.update({ window: `${Math.max(0, start - margin)}-${end + margin}` });
  }

  /** @param {PointerEvent} event */
  #drag({ clientX: x, clientY: y, pointerId, pointerType }) {
    const grip = this.#grip;
    if (!grip || (!this.#hasDragged && Math.hypot(x - grip.x, y - grip.y) < 4)) return;
    this.#hasDragged = true;
    this.#canvas.setPointerCapture(pointerId);
    this.#grip = { x, y };
    if (pointerType !== "touch") this.#scroller.scrollBy(0, grip.y - y);
    this.#move(grip.x - x, 1, 0);
  }

  /**
   * A pinch on a touchpad comes as a wheel with Ctrl. A plain wheel is left to scroll.
   * @param {WheelEvent} event
   */
  #onWheel(event) {
    const unit = event.deltaMode === event.DOM_DELTA_PIXEL ? 1 : ROW;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    if (event.ctrlKey || event.metaKey)
      this.#move(0, 2 ** (down / 150), event.offsetX / this.#extent.clientWidth);
    else if (event.shiftKey || Math.abs(across) > Math.abs(down)) this.#move(across || down, 1, 0);
    else return;
    event.preventDefault();
  }

  /** @param {MouseEvent} event */
  #frameUnder({ offsetX, offsetY }) {
    const y = offsetY + this.#scroller.scrollTop;
    const lane = this.#lanes.find(({ top, bottom }) => y >= top + LANE_HEADING && y < bottom);
    if (!this.#shown || !lane) return undefined;
    const { scene, tracks } = this.#shown;
    const depth = 1 + Math.floor((y - lane.top - LANE_HEADING) / ROW);
    const pixel = (this.#end - this.#start) / this.#extent.clientWidth;
    const time = this.#start + Math.floor(offsetX) * pixel;
    const span = tracks.spanWithin(lane.track, time, time + pixel, scene.boxes.measure.scales);
    const [old, start] = [this.#hovered, tracks.spans.start[span]];
    if (!span) return undefined;
    if (old?.track === lane.track && old.depth === depth && start >= old.start && start < old.end)
      return old;
    return tracks.frameAt(lane.track, span, depth);
  }

  /**
   * @param {ChartFrame | undefined} frame
   * @param {number} x
   * @param {number} y
   */
  #hover(frame, x, y) {
    if (!frame || frame !== this.#hovered) this.#requestDraw();
    this.#hovered = frame;
    this.#canvas.style.cursor = frame ? "pointer" : "grab";
    /** @param {ChartFrame} each */
    const times = ({ start, end }) =>
      `${formatTime(1000 * (end - start))} from ${Number((start / 1e6).toFixed(3))} s`;
    /** @param {ChartFrame} each */
    const describe = (each) => [
      make(
        "div",
        "name",
        swatch(this.#shown?.scene.palette.ofLabel(each.label) ?? ""),
        each.label.name,
      ),
      make("div", "", times(each)),
    ];
    this.tooltip.show(frame, describe, x, y);
    element("status").textContent = frame ? `${times(frame)} ${frame.label.name}` : "";
  }

  #requestDraw() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => this.#isDrawDue && this.#draw());
  }

  #draw() {
    this.#isDrawDue = false;
    if (!this.#shown || this.#scroller.hidden) return;
    const { scene, tracks } = this.#shown;
    const width = this.#extent.clientWidth;
    const { scrollTop, clientHeight: height } = this.#scroller;
    Object.assign(this.#canvas.style, { width: `${width}px`, height: `${height}px` });
    const context = prepareCanvas(this.#canvas, width, height);
    const window = { start: this.#start, end: this.#end, width, height };
    const marked = this.#marked ?? this.#hovered?.label ?? scene.boxes.focus;
    const painter = new ChartPainter(context, scene, tracks, window, marked);
    for (const { track, rows, top, bottom } of this.#lanes)
      if (bottom > scrollTop && top < scrollTop + height)
        painter.paint(track, rows, top - scrollTop);
    context.fillStyle = scene.palette.page;
    context.fillRect(0, 0, width, AXIS_HEIGHT);
    const times = { start: 1000 * this.#start, end: 1000 * this.#end };
    drawAxis(context, scene.palette.faint, times, width, 0);
  }
}
