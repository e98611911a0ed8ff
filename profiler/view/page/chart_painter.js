// Draws the tracks of the flame chart. Each column of pixels shows one stack, so the cost does not
// depend on the number of samples.
//
// A screen can have 50,000 frames, which is too many to fill one by one. So each row is first made
// as one line of an image, and then stretched to its height.

import { fitName } from "./names.js";
import { INK, ROW, TEXT_MARGIN } from "./painter.js";

/** @import { Scene } from "./painter.js" */
/** @import { Label } from "./profile.js" */
/** @import { Track, Tracks } from "./tracks.js" */

/** @typedef {{label: Label, left: number, width: number, row: number}} DrawnFrame */

export const LANE_HEADING = 22; // pixels

const FADED_ALPHA = 90; // of 255

export class ChartPainter {
  /** By label, as the four bytes of a pixel; 0 until it is needed. */
  #pixels;
  /** @type {Map<string, number>} */
  #parsedColours = new Map();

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
    this.#pixels = new Uint32Array(tracks.shape.profile.labels.length);
  }

  /**
   * @param {Track} track
   * @param {number} rows that it has room for
   * @param {number} top of its heading, in pixels
   */
  paint(track, rows, top) {
    const { context } = this;
    const { width, height } = this.window;
    this.#paintHeading(track, rows, top);
    const first = Math.max(0, Math.floor(-(top + LANE_HEADING) / ROW));
    const y = top + LANE_HEADING + first * ROW;
    const count = Math.min(rows - first, Math.ceil((height - y) / ROW));
    if (count <= 0 || !width) return;

    const image = new ImageData(width, count);
    const wideFrames = this.#fillImage(track, first, image);
    const lines = new OffscreenCanvas(width, count);
    lines.getContext("2d")?.putImageData(image, 0, 0);
    context.imageSmoothingEnabled = false;
    for (let row = 0; row < count; row++)
      context.drawImage(lines, 0, row, width, 1, 0, y + row * ROW, width, ROW - 1);
    for (const frame of wideFrames) this.#paintName(frame, y + frame.row * ROW);
  }

  /**
   * @param {Track} track
   * @param {number} rows
   * @param {number} top
   */
  #paintHeading(track, rows, top) {
    const { context } = this;
    const { palette } = this.scene;
    const { threadLabel, processLabel, pid, tid } = this.tracks.shape.profile.threads[track.thread];
    context.fillStyle = palette.line;
    context.fillRect(0, top + 2, this.window.width, 1);
    context.fillStyle = palette.text;
    const title = pid === tid ? threadLabel.name : `${threadLabel.name} in ${processLabel.name}`;
    context.fillText(title, 0, top + 17);
    context.fillStyle = palette.faint;
    const hint = `Cut at ${rows} of ${track.depth} rows; pick this thread to see all.`;
    if (rows < track.depth) context.fillText(hint, context.measureText(title).width + 16, top + 17);
  }

  /**
   * Returns the frames that are wide enough for an outline or a name.
   * @param {Track} track
   * @param {number} firstRow
   * @param {ImageData} image
   */
  #fillImage(track, firstRow, { width, height, data }) {
    const { tracks } = this;
    const { start, end } = this.window;
    const { scales } = this.scene.boxes.measure;
    const step = (end - start) / width;
    const leaves = Int32Array.from({ length: width + 1 }, (_, x) => {
      const time = start + x * step;
      return x < width ? tracks.leaf(tracks.spanWithin(track, time, time + step, scales)) : 0;
    });
    const { parent, depth, label } = tracks.nodes;
    const pixels = new Uint32Array(data.buffer);
    /** For each depth, the column at which the frame that is open there began. */
    const lefts = new Int32Array(track.depth + 1);
    /** @type {DrawnFrame[]} */
    const wideFrames = [];
    for (let x = 0, open = 0; x <= width; open = leaves[x++]) {
      // Frames end and begin from the two leaves up to the stacks' common caller.
      for (let to = leaves[x]; open !== to;) {
        if (depth[open] < depth[to]) {
          lefts[depth[to]] = x;
          to = parent[to];
          continue;
        }
        const row = depth[open] - 1 - firstRow;
        const left = lefts[depth[open]];
        if (row >= 0 && row < height) {
          const right = x - left > 3 ? x - 1 : x;
          const pixel = this.#pixelOf(label[open]);
          for (let at = left; at < right; at++) pixels[row * width + at] = pixel;
          const shown = tracks.shape.profile.labels[label[open]];
          if (right - left > 2) wideFrames.push({ label: shown, left, width: right - left, row });
        }
        open = parent[open];
      }
    }
    return wideFrames;
  }

  /** @param {number} id of a label */
  #pixelOf(id) {
    if (this.#pixels[id]) return this.#pixels[id];
    const { palette, search } = this.scene;
    const isMatch = search?.matches[id];
    const colour = isMatch
      ? palette.colour("match")
      : palette.ofLabel(this.tracks.shape.profile.labels[id]);
    let pixel = this.#parsedColours.get(colour);
    if (!pixel) {
      this.context.fillStyle = colour; // which reads back as "#rrggbb"
      const bytes = [1, 3, 5].map((at) =>
        parseInt(String(this.context.fillStyle).slice(at, at + 2), 16),
      );
      bytes.push(search && !isMatch ? FADED_ALPHA : 255);
      [pixel] = new Uint32Array(Uint8Array.from(bytes).buffer);
      this.#parsedColours.set(colour, pixel);
    }
    return (this.#pixels[id] = pixel);
  }

  /**
   * @param {DrawnFrame} frame
   * @param {number} y
   */
  #paintName({ label, left, width }, y) {
    const { context } = this;
    const { palette, search } = this.scene;
    if (label.row === this.marked?.row) {
      context.strokeStyle = palette.text;
      context.strokeRect(left + 0.5, y + 0.5, width - 1, ROW - 2);
    }
    const text = fitName(context, label.name, width - 2 * TEXT_MARGIN);
    if (!text) return;
    context.fillStyle = search && !search.matches[label.id] ? palette.text : INK;
    context.fillText(text, left + TEXT_MARGIN, y + 13);
  }
}
