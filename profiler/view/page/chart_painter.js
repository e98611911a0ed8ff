// Draws the tracks of the flame chart. Each column of pixels shows one stack, so the cost does not
// depend on the number of samples.

import { fitName } from "./names.js";
import { INK, ROW, TEXT_MARGIN } from "./painter.js";

/** @import { Scene } from "./painter.js" */
/** @import { Label } from "./profile.js" */
/** @import { Track, Tracks } from "./tracks.js" */

export const LANE_HEADING = 22; // pixels

export class ChartPainter {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Scene} scene
   * @param {Tracks} tracks
   * @param {{start: number, end: number, width: number, height: number}} window
   * @param {Label | undefined} marked a function to outline wherever it is
   */
  constructor(context, scene, tracks, window, marked) {
    this.context = context;
    this.scene = scene;
    this.tracks = tracks;
    this.window = window;
    this.marked = marked;
  }

  /**
   * @param {Track} track
   * @param {number} top of its heading, in pixels
   */
  paint(track, top) {
    const { tracks, context } = this;
    const { start, end, width, height } = this.window;
    const { parent, depth } = tracks.nodes;
    const { threadLabel, processLabel, pid, tid } = tracks.shape.profile.threads[track.thread];
    context.fillStyle = this.scene.palette.line;
    context.fillRect(0, top + 2, width, 1);
    context.fillStyle = this.scene.palette.text;
    const title = pid === tid ? threadLabel.name : `${threadLabel.name} in ${processLabel.name}`;
    context.fillText(title, 0, top + 17);

    /** For each depth, the column at which the frame that is open there began. */
    const lefts = new Int32Array(track.depth + 1);
    const pixel = (end - start) / width;
    for (let x = 0, open = 0; x <= width; x++) {
      const time = start + x * pixel;
      const next = x < width ? tracks.leaves[tracks.spanWithin(track, time, time + pixel)] : 0;
      // Frames end and begin from the two leaves up to the stacks' common caller.
      for (let to = next; open !== to;) {
        if (depth[open] >= depth[to]) {
          const y = top + LANE_HEADING + (depth[open] - 1) * ROW;
          if (y > -ROW && y < height) this.#paintFrame(open, lefts[depth[open]], x, y);
          open = parent[open];
        } else {
          lefts[depth[to]] = x;
          to = parent[to];
        }
      }
      open = next;
    }
  }

  /**
   * @param {number} node
   * @param {number} left
   * @param {number} right
   * @param {number} y
   */
  #paintFrame(node, left, right, y) {
    const { context, tracks } = this;
    const { palette, search } = this.scene;
    const label = tracks.shape.profile.labels[tracks.nodes.label[node]];
    const width = right - left > 3 ? right - left - 1 : right - left;
    const isMatch = search?.matches[label.id];
    const isFaded = search && !isMatch;
    context.globalAlpha = isFaded ? 0.35 : 1;
    context.fillStyle = isMatch ? palette.colour("match") : palette.ofLabel(label);
    context.fillRect(left, y, width, ROW - 1);
    context.globalAlpha = 1;
    if (label.row === this.marked?.row && width > 2) {
      context.strokeStyle = palette.text;
      context.strokeRect(left + 0.5, y + 0.5, width - 1, ROW - 2);
    }
    const text = fitName(context, label.name, width - 2 * TEXT_MARGIN);
    if (!text) return;
    context.fillStyle = isFaded ? palette.text : INK;
    context.fillText(text, left + TEXT_MARGIN, y + 13);
  }
}
