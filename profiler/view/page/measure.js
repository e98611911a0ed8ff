// What weights mean: how wide they are drawn, how two runs compare, and how both are written.

/** @import { Profile } from "./profile.js" */

/**
 * A weight in its two parts: before and after in a diff, or else on and off the CPU. In a diff, two
 * more numbers follow: each part's sum of squares, as in `struct diff_amount`.
 * @typedef {number[]} Weight
 * @typedef {{before: number, after: number, difference: number, isNoise: boolean}} Change
 */

/** A weight for each of many things. */
export class Weights {
  /**
   * @param {Profile} profile
   * @param {number} count
   */
  constructor(profile, count) {
    this.width = profile.isDiff ? 4 : 2;
    this.values = new Float64Array(this.width * count);
  }

  /**
   * @param {number} index
   * @returns {Weight}
   */
  at(index) {
    return this.addTo(this.width === 2 ? [0, 0] : [0, 0, 0, 0], index);
  }

  /** @param {number} index */
  has(index) {
    return this.values[this.width * index] + this.values[this.width * index + 1] > 0;
  }

  /**
   * @param {Weight} sum which is changed and returned
   * @param {number} index
   */
  addTo(sum, index) {
    for (let i = 0; i < this.width; i++) sum[i] += this.values[this.width * index + i];
    return sum;
  }

  /**
   * @param {number} index
   * @param {Weights} source
   * @param {number} sourceIndex
   */
  add(index, source, sourceIndex) {
    const { width, values } = this;
    for (let i = 0; i < width; i++)
      values[width * index + i] += source.values[width * sourceIndex + i];
  }
}

export class Measure {
  /**
   * @param {Profile} profile
   * @param {Weight} whole of the selected samples
   * @param {string} show see State
   */
  constructor(profile, whole, show) {
    const { diff } = profile.data;
    this.profile = profile;
    this.whole = whole;
    this.comparesShares = diff?.measure === "share";
    /** What a weight of 1 is worth in each part. */
    this.worth = [0, 1].map((part) =>
      this.comparesShares ? 1 / (whole[part] || 1) : (diff?.scales[part] ?? 1),
    );
    /** Likewise, but 0 for a part that is not shown. */
    this.scales = [
      show === "off" || show === "after" ? 0 : this.worth[0],
      show === "on" || show === "before" ? 0 : this.worth[1],
    ];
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
    const { whole, worth, comparesShares } = this;
    const { noiseLimit = 0, leastSamples = 0 } = this.profile.data.diff ?? {};
    const [before, after] = worth.map((scale, part) => scale * weight[part]);
    let [observations, resolution, steps, separate] = [0, 0, 0, 0];
    [before, after].forEach((value, part) => {
      let squares = weight[part + 2];
      const step = worth[part] * (squares / weight[part] || whole[part + 2] / whole[part] || 1);
      observations += value / step;
      resolution += 1 / step;
      steps += step;
      if (comparesShares)
        squares = (1 - value) ** 2 * squares + value ** 2 * (whole[part + 2] - squares);
      separate += worth[part] ** 2 * squares;
    });
    const common = observations / resolution;
    const pooled = common * steps * (comparesShares ? 1 - common : 1);
    const difference = Math.abs(after - before) < 1e-12 * before ? 0 : after - before;
    const isNoise =
      Math.round(observations) < leastSamples ||
      !(Math.abs(difference) > noiseLimit * Math.sqrt(Math.max(pooled, separate)));
    return { before, after, difference, isNoise };
  }

  /** @param {number} value of a Change */
  formatValue(value) {
    if (this.comparesShares) return formatShare(value);
    if (this.profile.data.diff?.unit === "seconds") return formatTime(value * 1e9);
    return value < 100 ? String(Number(value.toPrecision(3))) : formatCount(Math.round(value));
  }

  /**
   * A weight's share or, in a diff, its values before and after.
   * @param {Weight} weight
   */
  format(weight) {
    if (!this.profile.isDiff) return formatShare(this.share(weight));
    const { before, after } = this.compare(weight);
    return `${this.formatValue(before)} → ${this.formatValue(after)}`;
  }

  /**
   * With "~" if it may be chance. A change of share is in percentage points.
   * @param {Change} change
   */
  formatChange({ difference, isNoise }) {
    const size = Math.abs(difference);
    const text = this.comparesShares ? (100 * size).toFixed(1) : this.formatValue(size);
    return size ? `${isNoise ? "~ " : ""}${difference > 0 ? "+" : "−"}${text}` : text;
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

/** @param {Change} change */
export function changeClass({ difference, isNoise }) {
  return isNoise ? "faint" : difference > 0 ? "grew" : "shrank";
}

/** @param {number} count */
export function formatCount(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * "1 sample", "1,200 page-faults".
 * @param {number} count
 * @param {string} unit a plural
 */
export function formatAmount(count, unit) {
  return `${formatCount(count)} ${count === 1 ? unit.replace(/s$/, "") : unit}`;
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
