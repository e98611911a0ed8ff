// All that is known about one frame.

import { element, make, swatch } from "./dom.js";
import { changeClass, formatAmount, formatCount, formatShare, formatTime } from "./measure.js";

/** @import { Box } from "./boxes.js" */
/** @import { Breakdown } from "./lines.js" */
/** @import { Measure, Weight } from "./measure.js" */
/** @import { Scene } from "./painter.js" */

/**
 * @param {Measure} measure
 * @param {string} heading
 * @param {Weight} weight
 */
function weightRow(measure, heading, weight) {
  const { data, isDiff } = measure.profile;
  const row = make("tr", "", make("td", "", heading), make("td", "", measure.format(weight)));
  if (isDiff) {
    const change = measure.compare(weight);
    row.append(
      make("td", changeClass(change), measure.formatChange(change)),
      make("td", "faint", weight.slice(0, 2).map(formatCount).join(" → ")),
    );
  } else {
    const size = measure.size(weight);
    row.append(
      make("td", "faint", formatAmount(size, data.unit)),
      make("td", "faint", data.period ? formatTime(size * data.period) : ""),
    );
  }
  return row;
}

/** @param {Breakdown} breakdown */
export function describeTiers({ tiers }) {
  return tiers.map(([tier, share]) => `${tier} ${formatShare(share)}`).join(", ");
}

/**
 * @param {Scene} scene
 * @param {Box} box
 */
export function describeBox({ boxes, palette }, box) {
  const { measure, tree } = boxes;
  const breakdown = boxes.breakdown(box);
  const { hottest } = breakdown;
  // With tiers merged, one tier's whole name would be wrong for the rest.
  const name = hottest?.place.label === box.label ? hottest.place.wholeName : box.label.name;
  const lines = [make("div", "name", swatch(palette.ofLabel(box.label)), name)];
  if (hottest) {
    const { object, file, line } = hottest.place;
    const kind = box.label.kind === "jit" ? "JIT" : box.label.kind;
    const facts = [kind, object, describeTiers(breakdown)].filter(Boolean);
    lines.push(make("div", "faint", facts.join(" · ")));
    const share = formatShare(hottest.total / box.size);
    const rank = breakdown.lines.length > 1 ? ` (the hottest line, ${share})` : "";
    if (file) lines.push(make("div", "faint", line ? `${file}:${line}${rank}` : file));
  }

  const table = make(
    "table",
    "",
    weightRow(measure, "Total", box.total),
    weightRow(measure, "Self", boxes.self(box)),
  );
  if (!tree.profile.isDiff && measure.size([0, box.total[1]]))
    table.append(weightRow(measure, "Off CPU", [0, box.total[1]]));
  const everywhere = tree.labelTotal.at(box.label.row);
  if (measure.size(everywhere) > box.size)
    table.append(weightRow(measure, "In all stacks", everywhere));
  return [...lines, table];
}

export class Tooltip {
  #element = element("tooltip");
  /** @type {unknown} */
  #subject;

  /**
   * @template T
   * @param {T | undefined} subject none to hide the tooltip
   * @param {(subject: T) => HTMLElement[]} describe
   * @param {number} x
   * @param {number} y
   */
  show(subject, describe, x, y) {
    const tip = this.#element;
    tip.hidden = !subject;
    if (subject && subject !== this.#subject) tip.replaceChildren(...describe(subject));
    this.#subject = subject;
    if (!subject) return;
    const { offsetWidth: width, offsetHeight: height } = tip;
    tip.style.left = `${Math.max(8, Math.min(x + 12, innerWidth - width - 8))}px`;
    tip.style.top = `${y + height + 24 < innerHeight ? y + 18 : Math.max(8, y - height - 14)}px`;
  }
}
