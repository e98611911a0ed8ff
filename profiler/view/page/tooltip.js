// All that is known about one frame.

import { element, make, swatch } from "./dom.js";
import { changeClass, formatChange, formatCount, formatShare, formatTime } from "./measure.js";
import { weightAt } from "./tree.js";

/** @import { Box } from "./boxes.js" */
/** @import { Measure, Weight } from "./measure.js" */
/** @import { Scene } from "./painter.js" */

/**
 * @param {Measure} measure
 * @param {string} heading
 * @param {Weight} weight
 */
function weightRow(measure, heading, weight) {
  const { data, isDiff } = measure.profile;
  const row = make("tr", "", make("td", "", heading));
  if (isDiff) {
    const change = measure.compare(weight);
    row.append(
      make("td", "", `${formatShare(change.before)} → ${formatShare(change.after)}`),
      make("td", changeClass(change), formatChange(change)),
      make("td", "faint", weight.map(formatCount).join(" → ")),
    );
  } else {
    const size = measure.size(weight);
    row.append(
      make("td", "", formatShare(measure.share(weight))),
      make(
        "td",
        "faint",
        `${formatCount(size)} ${size === 1 ? data.unit.replace(/s$/, "") : data.unit}`,
      ),
      make("td", "faint", data.period ? formatTime(size * data.period) : ""),
    );
  }
  return row;
}

/**
 * @param {Scene} scene
 * @param {Box} box
 */
function describeBox({ boxes, palette }, box) {
  const { measure, tree } = boxes;
  const place = boxes.place(box);
  // With tiers merged, one tier's whole name would be wrong for the rest.
  const name = place?.label === box.label ? place.wholeName : box.label.name;
  const lines = [make("div", "name", swatch(palette.ofLabel(box.label)), name)];
  if (place) {
    const kind = box.label.kind === "jit" ? "JIT" : box.label.kind;
    lines.push(make("div", "faint", place.object ? `${kind} · ${place.object}` : kind));
    if (place.file)
      lines.push(make("div", "faint", place.file + (place.line ? `:${place.line}` : "")));
  }

  const table = make(
    "table",
    "",
    weightRow(measure, "Total", box.total),
    weightRow(measure, "Self", boxes.self(box)),
  );
  if (!tree.profile.isDiff && measure.size([0, box.total[1]]))
    table.append(weightRow(measure, "Off CPU", [0, box.total[1]]));
  const everywhere = weightAt(tree.labelTotal, box.label.row);
  if (measure.size(everywhere) > box.size)
    table.append(weightRow(measure, "In all stacks", everywhere));
  return [...lines, table];
}

export class Tooltip {
  #element = element("tooltip");
  /** @type {Box | undefined} */
  #box;

  /**
   * @param {Scene} scene
   * @param {Box | undefined} box none to hide the tooltip
   * @param {number} x
   * @param {number} y
   */
  show(scene, box, x, y) {
    const tip = this.#element;
    tip.hidden = !box;
    if (box && box !== this.#box) tip.replaceChildren(...describeBox(scene, box));
    this.#box = box;
    if (!box) return;
    const { offsetWidth: width, offsetHeight: height } = tip;
    tip.style.left = `${Math.max(8, Math.min(x + 12, innerWidth - width - 8))}px`;
    tip.style.top = `${y + height + 24 < innerHeight ? y + 18 : Math.max(8, y - height - 14)}px`;
  }
}
