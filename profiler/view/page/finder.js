// The search box, its figure, and stepping between matches.

import { element, typedElement } from "./dom.js";
import { Matcher } from "./pattern.js";
import { MOST_MATCHES } from "./search.js";

/** @import { Box } from "./boxes.js" */
/** @import { Scene } from "./painter.js" */
/** @import { Matches } from "./pattern.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Store } from "./state.js" */

export class Finder {
  #input = typedElement("search", HTMLInputElement);
  #output = element("matched");
  #text = "";
  /** Of the last search that finished. @type {Matches | undefined} */
  #matches;
  #isPending = false;
  /** A step that was asked for while the search was pending. */
  #stepDue = 0;
  /** Whether further typing belongs to the step of history that is open. */
  #isTyping = false;
  /** @type {Scene | undefined} */
  #scene;
  /** @type {Box[]} */
  #boxes = [];
  #figure = "";

  /**
   * @param {Profile} profile
   * @param {Store} store
   */
  constructor(profile, store) {
    this.store = store;
    this.matcher = new Matcher(profile);
    this.#input.oninput = () => {
      store.update({ search: this.#input.value }, this.#isTyping ? "amend" : "step");
      this.#isTyping = true;
    };
    this.#input.onblur = () => (this.#isTyping = false);
    addEventListener("popstate", () => (this.#isTyping = false));
    this.#input.onkeydown = (event) => {
      event.stopPropagation();
      if (event.key === "Enter") this.step(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") store.update({ search: "" });
      if (event.key === "Escape" || event.key === "ArrowDown")
        element(store.state.chart ? "chart-scroller" : "scroller").focus();
    };
    element("next").onclick = () => this.step(1);
    element("previous").onclick = () => this.step(-1);
  }

  /**
   * For each label, whether it matches. While a new text is being matched, this gives the last
   * result, and the store's `onChange` is called when the new one is there.
   * @param {string} text
   */
  match(text) {
    if (text !== this.#text) {
      this.#text = text;
      this.#isPending = true;
      this.#stepDue = 0;
      let isLate = false;
      this.matcher.start(text, (matches) => {
        this.#matches = text ? matches : undefined;
        this.#isPending = false;
        if (!isLate) return;
        this.store.onChange();
        if (this.#stepDue) this.step(this.#stepDue);
      });
      isLate = true;
    }
    return this.#matches?.labels;
  }

  /** @param {Scene} scene */
  show(scene) {
    const { boxes, search, zoomed } = scene;
    const { chart, search: wanted } = this.store.state;
    if (boxes !== this.#scene?.boxes || search !== this.#scene.search) {
      this.#boxes = search?.list(boxes) ?? [];
      this.#figure = search && this.#boxes.length ? boxes.measure.format(search.weight(boxes)) : "";
    }
    this.#scene = scene;

    const { length } = this.#boxes;
    const count = `${length}${length === MOST_MATCHES ? "+" : ""}`;
    const position = this.#boxes.indexOf(zoomed) + 1;
    const parts = search ? [this.#figure || "no match"] : [];
    if (length && !chart)
      parts.push(position ? `${position} of ${count}` : `${count} frame${length > 1 ? "s" : ""}`);
    if (this.#matches?.wasTooSlow) parts.push("too slow as a pattern");
    this.#input.value = wanted;
    this.#output.textContent = parts.join(" · ");
    this.#output.ariaBusy = String(this.#isPending);
    for (const id of ["next", "previous"])
      typedElement(id, HTMLButtonElement).disabled = !length || chart;
  }

  /** @param {number} direction */
  step(direction) {
    this.#isTyping = false;
    this.#stepDue = this.#isPending ? direction : 0;
    if (this.#isPending || !this.#scene || this.store.state.chart) return;
    const boxes = this.#boxes;
    const index = boxes.indexOf(this.#scene.zoomed);
    const box = boxes.at(index < 0 ? Math.min(direction, 0) : (index + direction) % boxes.length);
    if (box) this.store.update({ zoom: box.path() });
  }
}
