// Which frames the switches leave in a stack, and under which labels.

import { FRAME_RUNTIME } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */

/** @type {number[]} */
const NO_PLACES = [];

export class Shape {
  /** For each place, those that are shown for it, outermost first. @type {number[][]} */
  #shownPlaces = [];

  /**
   * @param {Profile} profile
   * @param {State} state
   */
  constructor(profile, { inlined, kernel, runtime, merge }) {
    this.profile = profile;
    this.showsRuntime = runtime || !profile.hasRuntime;
    /** For each place, the id of its label. */
    this.labels = Int32Array.from(
      profile.places,
      (each) => each[merge ? "mergedLabel" : "label"].id,
    );
    profile.places.forEach(({ caller, kind }, id) => {
      const outer = caller ? this.#shownPlaces[caller] : [];
      const isHidden = (caller && !inlined) || (kind === "kernel" && !kernel);
      this.#shownPlaces.push(isHidden ? outer : [...outer, id]);
    });
  }

  /**
   * As in shape.c, a stack with no script function keeps its runtime's frames.
   * @param {number} stack a sample's whole stack
   */
  hidesRuntime(stack) {
    return !this.showsRuntime && this.profile.stacks.hasScript[stack] === 1;
  }

  /**
   * The places that are shown for a frame, outermost first.
   * @param {number} frame
   * @param {boolean} hidesRuntime
   */
  places(frame, hidesRuntime) {
    const { kind, place } = this.profile.frames;
    if (hidesRuntime && kind[frame] === FRAME_RUNTIME) return NO_PLACES;
    return this.#shownPlaces[place[frame]];
  }
}
