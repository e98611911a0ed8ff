// Draws the visible part of the graph.

import { fitName } from "./names.js";

/** @import { Box, BoxTree } from "./boxes.js" */
/** @import { Label } from "./profile.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Search } from "./search.js" */

/**
 * @typedef {object} Scene What to draw.
 * @property {BoxTree} boxes
 * @property {Box} zoomed
 * @property {Palette} palette
 * @property {Search | undefined} search
 * @property {number} largestChange
 *
 * @typedef {object} Viewport Where to draw it.
 * @property {number} start the position at the left edge
 * @property {number} scale pixels for each unit of size
 * @property {number} top pixels scrolled
 * @property {number} width
 * @property {number} height
 */

// In pixels.
export const ROW = 18;
export const NARROWEST_BOX = 1;
export const TEXT_MARGIN = 4;

// Frames are light in both themes.
export const INK = "#14171c";

export class Painter {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Scene} scene
   * @param {Viewport} viewport
   */
  constructor(context, scene, viewport) {
    this.context = context;
    this.scene = scene;
    this.viewport = viewport;
  }

  /** @param {Label | undefined} marked a function to outline wherever it is */
  paint(marked) {
    const { top, height, scale } = this.viewport;
    const pending = [this.scene.boxes.root];
    for (let box; (box = pending.pop());) {
      if ((box.depth + 1) * ROW > top) {
        this.#paintBox(box);
        if (box.label.row === marked?.row && box.size * scale > 3)
          this.outline(box, 1, this.scene.palette.text);
      }
      if ((box.depth + 1) * ROW < top + height) this.#sortChildren(box, pending);
    }
  }

  /**
   * @param {Box} box
   * @param {number} thickness
   * @param {string} colour
   */
  outline(box, thickness, colour) {
    const { x, y, width } = this.bounds(box.start, box.size, box.depth);
    if (width <= 0) return;
    this.context.lineWidth = thickness;
    this.context.strokeStyle = colour;
    this.context.strokeRect(
      x + thickness / 2,
      y + thickness / 2,
      Math.max(0, width - thickness),
      ROW - 1 - thickness,
    );
  }

  /**
   * On whole pixels of the screen, cut to the viewport, and less the gap between neighbours.
   * @param {number} start
   * @param {number} size
   * @param {number} depth
   */
  bounds(start, size, depth) {
    const { start: origin, scale, top, width: edge } = this.viewport;
    /** @param {number} x */
    const snap = (x) => Math.round(x * devicePixelRatio) / devicePixelRatio;
    const x = snap(Math.max(0, (start - origin) * scale));
    const width = snap(Math.min(edge, (start + size - origin) * scale)) - x;
    return { x, y: snap(depth * ROW - top), width: width > 3 ? width - 1 : width };
  }

  /**
   * Queues the children that can be seen. Each run of those that are too narrow becomes one faint
   * strip, so that their time does not look like their parent's own.
   * @param {Box} box
   * @param {Box[]} pending
   */
  #sortChildren(box, pending) {
    const { boxes, search, palette } = this.scene;
    const { start, scale, width } = this.viewport;
    let strip = { start: 0, size: 0 };
    const endStrip = () => {
      if (strip.size) this.#fill(strip.start, strip.size, box.depth + 1, palette.line);
      strip = { start: 0, size: 0 };
    };
    const hidden = [];
    for (const child of boxes.children(box)) {
      if (child.start + child.size <= start || (child.start - start) * scale >= width) continue;
      if (child.size * scale >= NARROWEST_BOX) {
        endStrip();
        pending.push(child);
        continue;
      }
      if (!strip.size) strip.start = child.start;
      strip.size += child.size;
      if (search?.leadsToMatch(boxes, child)) hidden.push(child);
    }
    endStrip();
    for (const child of hidden)
      this.#fill(child.start, NARROWEST_BOX / scale, child.depth, palette.colour("match"));
  }

  /**
   * @param {number} start
   * @param {number} size
   * @param {number} depth
   * @param {string} colour
   */
  #fill(start, size, depth, colour) {
    const { x, y, width } = this.bounds(start, size, depth);
    this.context.fillStyle = colour;
    this.context.fillRect(x, y, width, ROW - 1);
  }

  /** @param {Box} box */
  #paintBox(box) {
    const {
      context,
      scene: { boxes, palette, search, zoomed, largestChange },
    } = this;
    const { isDiff } = boxes.tree.profile;
    const { x, y, width } = this.bounds(box.start, box.size, box.depth);
    const isMatch = search?.matches[box.label.id];
    const isFaded = box.depth < zoomed.depth || (search && !isMatch);
    context.globalAlpha = isFaded ? 0.35 : 1;
    if (isMatch) context.fillStyle = palette.colour("match");
    else if (isDiff)
      context.fillStyle = palette.ofChange(boxes.measure.compare(box.total), largestChange);
    else context.fillStyle = palette.ofLabel(box.label);
    context.fillRect(x, y, width, ROW - 1);

    const waiting = isDiff ? 0 : boxes.measure.size([0, box.total[1]]) / box.size;
    if (waiting && !isMatch && box.label.kind !== "sleeping" && box.label.kind !== "runnable") {
      // The bottom edge keeps the colour of the frame's kind.
      context.globalAlpha *= waiting;
      context.fillStyle = palette.colour("sleeping", 0, 10);
      context.fillRect(x, y, width, ROW - 3);
    }

    context.globalAlpha = isFaded ? 0.75 : 1;
    const text = fitName(context, box.label.name, width - 2 * TEXT_MARGIN);
    if (text) {
      context.fillStyle = isFaded ? palette.text : INK;
      context.fillText(text, x + TEXT_MARGIN, y + 13);
      if (isDiff && !box.total[1])
        context.fillRect(x + TEXT_MARGIN, y + 9, context.measureText(text).width, 1);
    }
    context.globalAlpha = 1;
  }
}
