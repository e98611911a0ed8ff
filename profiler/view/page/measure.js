// What weights mean: how wide they are drawn, how two runs compare, and how both are written.

/** @import { Profile } from "./profile.js" */

/**
 * A weight in its two parts: before and after in a diff, or else on and off the CPU.
 * @typedef {[number, number]} Weight
 * @typedef {{before: number, after: number, difference: number, isNoise: boolean}} Change
 */

export class Measure {
  /**
   * @param {Profile} profile
   * @param {Weight} whole of the selected samples
   * @param {string} show see State
   */
  constructor(profile, whole, show) {
    this.profile = profile;
    this.whole = whole;
    this.scales = [
      show === "off" || show === "after" ? 0 : 1,
      show === "on" || show === "before" ? 0 : 1,
    ];
    // Each run fills the same width however long it was, so code that vanished keeps a place.
    if (profile.isDiff) this.scales = this.scales.map((scale, part) => scale / (whole[part] || 1));
  }

  /** @param {Weight} weight */
  size(weight) {
    return weight[0] * this.scales[0] + weight[1] * this.scales[1];
  }

  /** @param {Weight} weight */
  share(weight) {
    return this.size(weight) / this.size(this.whole) || 0;
  }

  /**
   * The same test as diff_compare's, on what is selected.
   * @param {Weight} weight
   * @returns {Change}
   */
  compare(weight) {
    const { data, samples } = this.profile;
    const [before, after] = weight.map((value, part) => value / this.whole[part] || 0);
    const [first, second] = data.runs.map(
      (run, part) => (run.count * this.whole[part]) / samples.whole[part],
    );
    const hits = before * first + after * second;
    const pooled = hits / (first + second);
    const error = Math.sqrt(pooled * (1 - pooled) * (1 / first + 1 / second));
    const difference = after - before;
    return {
      before,
      after,
      difference,
      isNoise:
        Math.round(hits) < data.leastSamples || !(Math.abs(difference) > data.noiseLimit * error),
    };
  }
}

/**
 * Never "100.0%" or "0.0%" for a share that is only close to it.
 * @param {number} share
 */
export function formatShare(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${(100 * (share < 1 - 1e-12 ? Math.min(share, 0.999) : 1)).toFixed(1)}%`;
}

/**
 * In percentage points, with "~" if it may be chance.
 * @param {Change} change
 */
export function formatChange({ difference, isNoise }) {
  if (!difference) return "0.0";
  const sign = difference > 0 ? "+" : "−";
  return `${isNoise ? "~ " : ""}${sign}${Math.abs(100 * difference).toFixed(1)}`;
}

/** @param {Change} change */
export function changeClass({ difference, isNoise }) {
  return isNoise ? "faint" : difference > 0 ? "grew" : "shrank";
}

/** @param {number} count */
export function formatCount(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} nanoseconds */
export function formatTime(nanoseconds) {
  /** @type {[string, number][]} */
  const units = [
    ["h", 3600e9],
    ["min", 60e9],
    ["s", 1e9],
    ["ms", 1e6],
    ["µs", 1e3],
  ];
  const [name, scale] = units.find((unit) => nanoseconds >= unit[1]) ?? ["ms", 1e6];
  return `${Number((nanoseconds / scale).toPrecision(3))} ${name}`;
}
