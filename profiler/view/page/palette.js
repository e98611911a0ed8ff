// The colours of frames. The light ones are also those of svg.c.

/** @import { Kind, Label } from "./profile.js" */
/** @import { Change } from "./measure.js" */

/** @typedef {[saturation: number, lightness: number]} Tone */

/** @type {Record<Kind | "match" | "grew" | "shrank", {hue: number, light: Tone, dark: Tone}>} */
const PAINTS = {
  task: { hue: 220, light: [12, 86], dark: [10, 60] },
  truncated: { hue: 355, light: [85, 72], dark: [72, 64] },
  native: { hue: 26, light: [92, 72], dark: [70, 60] },
  inlined: { hue: 46, light: [88, 74], dark: [60, 60] },
  jit: { hue: 140, light: [48, 68], dark: [38, 54] },
  kernel: { hue: 268, light: [62, 80], dark: [48, 69] },
  sleeping: { hue: 212, light: [80, 76], dark: [62, 64] },
  runnable: { hue: 184, light: [55, 66], dark: [44, 52] },
  match: { hue: 318, light: [90, 74], dark: [80, 70] },
  grew: { hue: 6, light: [88, 66], dark: [82, 62] },
  shrank: { hue: 212, light: [84, 66], dark: [78, 62] },
};

/** @type {Kind[]} */
export const FUNCTION_KINDS = ["native", "inlined", "jit", "kernel"];

export class Palette {
  /** By label. @type {string[]} */
  #shades = [];

  /** @param {boolean} isDark */
  constructor(isDark) {
    this.isDark = isDark;
    const style = getComputedStyle(document.documentElement);
    this.page = style.getPropertyValue("--page");
    this.line = style.getPropertyValue("--line");
    this.text = style.getPropertyValue("--text");
    this.faint = style.getPropertyValue("--faint");
    this.accent = style.getPropertyValue("--accent");
  }

  /**
   * @param {keyof PAINTS} paint
   * @param {number} [turn] of the hue, in degrees
   * @param {number} [fade] how much paler, from 0 to about 20
   */
  colour(paint, turn = 0, fade = 0) {
    const { hue, light, dark } = PAINTS[paint];
    const [saturation, lightness] = this.isDark ? dark : light;
    return this.isDark
      ? `hsl(${hue + turn} ${saturation - 2 * fade}% ${lightness + fade / 3}%)`
      : `hsl(${hue + turn} ${saturation}% ${lightness + fade}%)`;
  }

  /**
   * A name has the same shade in every profile, and neighbours seldom share one.
   * @param {Label} label
   */
  ofLabel({ id, name, kind }) {
    if (!FUNCTION_KINDS.includes(kind)) return this.colour(kind);
    if (!this.#shades[id]) {
      let hash = 0;
      for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
      this.#shades[id] = this.colour(kind, (hash % 5) * 3 - 6, (Math.floor(hash / 5) % 3) * 3 - 3);
    }
    return this.#shades[id];
  }

  /**
   * @param {Change} change
   * @param {number} largest the difference that gets the strongest colour
   */
  ofChange({ difference, isNoise }, largest) {
    if (isNoise) return this.colour("task", 0, 3);
    const strength = Math.sqrt(Math.min(1, Math.abs(difference) / largest));
    return this.colour(difference > 0 ? "grew" : "shrank", 0, Math.round(22 * (1 - strength)));
  }
}
