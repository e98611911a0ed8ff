// The flame graph on the screen: scrolling, zooming, and the pointer and cursor on it.
//
// The canvas is only as large as the window. It stays in place over an element of the graph's full
// height, which gives the scroll bar its length.

import { bySize } from "./boxes.js";
import { element, prepareCanvas, typedElement } from "./dom.js";
import { NARROWEST_BOX, Painter, ROW } from "./painter.js";
import { followPointer } from "./pointer.js";

/** @import { Box } from "./boxes.js" */
/** @import { Scene, Viewport } from "./painter.js" */
/** @import { Label } from "./profile.js" */

const ZOOM_MILLISECONDS = 180;

export class Graph {
  #scroller = element("scroller");
  #extent = element("extent");
  #canvas = typedElement("graph", HTMLCanvasElement);
  /** @type {Scene | undefined} */
  #scene;
  /** The stretch that was shown when the last zoom began. */
  #from = { start: 0, size: 0, time: -Infinity };
  #isDrawDue = false;
  /** @type {Label | undefined} */
  #marked;
  /** Under the pointer. @type {Box | undefined} */
  #hovered;
  /** Where the arrow keys have led. @type {Box | undefined} */
  #cursor;

  /**
   * @param {(box: Box) => void} onZoom
   * @param {(box: Box | undefined, x: number, y: number) => void} onPoint
   */
  constructor(onZoom, onPoint) {
    this.onPoint = onPoint;
    followPointer(this.#canvas, {
      find: (event) => this.#boxUnder(event),
      point: (box, x, y) => {
        if (box) this.#cursor = undefined;
        this.#hover(box, x, y);
      },
      choose: onZoom,
    });
    this.#scroller.addEventListener("scroll", () => {
      if (this.#hovered) this.#hover(undefined, 0, 0);
      this.#requestDraw();
    });
    new ResizeObserver(() => this.#resize()).observe(this.#scroller);
  }

  /** The frame that a key acts on. */
  get current() {
    return this.#cursor ?? this.#hovered ?? this.#scene?.zoomed;
  }

  /** @param {Scene} scene */
  show(scene) {
    const old = this.#scene;
    const isSameGraph = old?.boxes === scene.boxes;
    const hasMoved = old?.zoomed !== scene.zoomed;
    if (hasMoved) {
      const glides = isSameGraph && !matchMedia("(prefers-reduced-motion)").matches;
      const time = glides ? performance.now() : -Infinity;
      this.#from = { ...(old ? this.#stretch(old) : scene.zoomed), time };
      if (this.#cursor !== scene.zoomed) this.#cursor = undefined;
      this.#hover(undefined, 0, 0);
    }
    this.#scene = scene;
    this.#resize();
    if (hasMoved) this.#reveal(scene.zoomed, 6);
  }

  /** @param {Label | undefined} label a function to outline wherever it is */
  mark(label) {
    this.#marked = label;
    this.#requestDraw();
  }

  /** @param {string} key an arrow key */
  moveCursor(key) {
    const from = this.current;
    if (!this.#scene || !from) return;
    const { boxes } = this.#scene;
    let to;
    if (key === "ArrowUp") to = from.parent;
    else if (key === "ArrowDown") to = [...boxes.children(from)].sort(bySize).at(0);
    else to = this.#neighbour(this.#scene, from, key === "ArrowRight" ? 1 : -1);
    this.#hovered = undefined;
    this.#cursor = to ?? from;
    this.#reveal(this.#cursor, 1);

    const { start, scale, top } = this.#viewport(this.#scene);
    const corner = this.#scroller.getBoundingClientRect();
    this.onPoint(
      this.#cursor,
      corner.left + Math.max(0, (this.#cursor.start - start) * scale),
      corner.top + (this.#cursor.depth + 0.5) * ROW - top,
    );
    this.#requestDraw();
  }

  /**
   * The next box in the same row of the zoomed part, be it a sibling or a cousin.
   * @param {Scene} scene
   * @param {Box} from
   * @param {number} direction
   */
  #neighbour({ boxes, zoomed }, from, direction) {
    const narrowest = Math.min(from.size, (zoomed.size * NARROWEST_BOX) / this.#extent.clientWidth);
    let row = [zoomed];
    for (let depth = zoomed.depth; depth < from.depth; depth++)
      row = row.flatMap((box) => boxes.children(box).filter((child) => child.size >= narrowest));
    return row.includes(from) ? row[row.indexOf(from) + direction] : undefined;
  }

  /**
   * Scrolls to a box that is out of sight, leaving some rows around it.
   * @param {Box} box
   * @param {number} rows
   */
  #reveal(box, rows) {
    const { scrollTop, clientHeight } = this.#scroller;
    const y = box.depth * ROW;
    if (y < scrollTop) this.#scroller.scrollTop = y - rows * ROW;
    else if (y + 2 * ROW > scrollTop + clientHeight)
      this.#scroller.scrollTop = rows > 1 ? y - rows * ROW : y + 2 * ROW - clientHeight;
  }

  /**
   * @param {Box | undefined} box
   * @param {number} x
   * @param {number} y
   */
  #hover(box, x, y) {
    if (box !== this.#hovered) this.#requestDraw();
    this.#hovered = box;
    this.#canvas.style.cursor = box ? "pointer" : "";
    this.onPoint(box, x, y);
  }

  /** @param {MouseEvent} event */
  #boxUnder({ offsetX, offsetY }) {
    if (!this.#scene) return undefined;
    const { start, scale, top } = this.#viewport(this.#scene);
    const box = this.#scene.boxes.at(
      start + (offsetX + 0.5) / scale,
      Math.floor((top + offsetY) / ROW),
    );
    // Nothing is drawn beyond a box that is too narrow.
    return box?.parent && box.parent.size * scale < NARROWEST_BOX ? undefined : box;
  }

  /**
   * The stretch of the graph that is shown at this moment.
   * @param {Scene} scene
   */
  #stretch({ zoomed }) {
    const left = Math.max(0, 1 - (performance.now() - this.#from.time) / ZOOM_MILLISECONDS) ** 3;
    return {
      start: zoomed.start + left * (this.#from.start - zoomed.start),
      size: zoomed.size + left * (this.#from.size - zoomed.size),
    };
  }

  /**
   * @param {Scene} scene
   * @returns {Viewport}
   */
  #viewport(scene) {
    const { start, size } = this.#stretch(scene);
    const width = this.#extent.clientWidth;
    const { scrollTop: top, clientHeight: height } = this.#scroller;
    return { start, scale: width / size, top, width, height };
  }

  #resize() {
    if (!this.#scene || this.#scroller.hidden) return;
    const { boxes, zoomed } = this.#scene;
    this.#extent.hidden = !zoomed.size;
    if (!zoomed.size) return;
    const narrowest = (zoomed.size * NARROWEST_BOX) / Math.max(1, this.#extent.clientWidth);
    let rows = zoomed.depth + 1;
    for (let row = [zoomed]; row.length; rows++)
      row = row.flatMap((box) => boxes.children(box).filter((child) => child.size >= narrowest));
    this.#extent.style.height = `max(100%, ${rows * ROW}px)`;
    this.#draw();
  }

  #requestDraw() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => {
      this.#isDrawDue = false;
      this.#draw();
    });
  }

  #draw() {
    if (!this.#scene?.zoomed.size || this.#scroller.hidden) return;
    if (performance.now() < this.#from.time + ZOOM_MILLISECONDS) this.#requestDraw();
    const viewport = this.#viewport(this.#scene);
    const { width, height } = viewport;
    Object.assign(this.#canvas.style, { width: `${width}px`, height: `${height}px` });
    const painter = new Painter(prepareCanvas(this.#canvas, width, height), this.#scene, viewport);
    painter.paint(this.#marked ?? this.#hovered?.label);
    if (this.#cursor) painter.outline(this.#cursor, 2, this.#scene.palette.accent);
  }
}
