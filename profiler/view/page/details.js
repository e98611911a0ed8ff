// The panel that shows one function's tiers and source lines.

import { element, make } from "./dom.js";
import { formatAmount, formatShare } from "./measure.js";
import { describeTiers } from "./tooltip.js";

/** @import { BoxTree } from "./boxes.js" */
/** @import { Line } from "./lines.js" */
/** @import { Measure } from "./measure.js" */
/** @import { Label } from "./profile.js" */

const LINES_AROUND = 3;

/**
 * @param {Measure} measure
 * @param {number} size
 */
function sizeCell(measure, size) {
  const cell = make("td", "", size ? formatShare(size / measure.size(measure.whole)) : "");
  if (size) cell.title = formatAmount(size, measure.profile.data.unit);
  return cell;
}

/**
 * The sampled lines of one file and, if the page has its text, those around them.
 * @param {Measure} measure
 * @param {string} file
 * @param {Line[]} lines
 * @param {Line | undefined} hottest
 */
function fileRows(measure, file, lines, hottest) {
  const source = measure.profile.source.get(file);
  const sampled = new Map(lines.map((line) => [line.place.line, line]));
  const numbers = new Set(sampled.keys());
  for (const number of sampled.keys()) {
    for (let near = number - LINES_AROUND; number && near <= number + LINES_AROUND; near++)
      if (source?.lines.has(near)) numbers.add(near);
  }

  const name = file || "No file is known";
  const heading = make("td", "file", source?.isNewer ? `${name} (newer than the recording)` : name);
  heading.setAttribute("colspan", "4");
  const rows = [make("tr", "", heading)];
  for (const number of [...numbers].sort((a, b) => a - b)) {
    const line = sampled.get(number);
    const row = make(
      "tr",
      line ? (line === hottest ? "hottest" : "") : "faint",
      sizeCell(measure, line?.self ?? 0),
      sizeCell(measure, line?.total ?? 0),
      make("td", "faint", number ? String(number) : "?"),
      make("td", "code", source?.lines.get(number) ?? ""),
    );
    row.classList.toggle("gap", Boolean(source) && rows.length > 1 && !numbers.has(number - 1));
    rows.push(row);
  }
  return rows;
}

/**
 * Fills the panel, or hides it if there is nothing to say. Lines move between two runs, so a diff
 * has no panel.
 * @param {BoxTree} boxes
 * @param {Label | undefined} label
 */
export function showDetails(boxes, label) {
  const panel = element("details");
  panel.hidden = true;
  if (!label?.isListed || boxes.tree.profile.isDiff) return;
  const breakdown = boxes.callSizes.ofFunction(label);
  const { lines, hottest } = breakdown;
  const tiers = describeTiers(breakdown);
  const hasLines = lines.some(({ place }) => place.line);
  if (!tiers && !hasLines) return;

  panel.hidden = false;
  element("details-name").textContent = element("details-name").title = label.name;
  element("tiers").textContent = tiers && `Self by tier: ${tiers}`;
  element("line-table").hidden = !hasLines;
  const files = [...new Set(lines.map(({ place }) => place.file))].sort();
  element("lines").replaceChildren(
    ...files.flatMap((file) => {
      const own = lines.filter(({ place }) => place.file === file);
      return fileRows(boxes.measure, file, own, hottest);
    }),
  );
  const row = panel.querySelector(".hottest");
  panel.scrollTo(0, 0);
  if (row) {
    const below = row.getBoundingClientRect().bottom - panel.getBoundingClientRect().bottom;
    if (below > 0) panel.scrollTop = below + panel.clientHeight / 2;
  }
}
