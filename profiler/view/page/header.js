// The text around the pictures: the run and its quality above, the legend and the filters below.

import { element, make, swatch } from "./dom.js";
import { formatTime } from "./measure.js";
import { parseRange, selectedSpan } from "./state.js";

/** @import { Scene } from "./painter.js" */
/** @import { Kind, Profile, Run } from "./profile.js" */
/** @import { State, Store } from "./state.js" */

/** @type {Kind[]} */
const LEGEND_KINDS = ["native", "inlined", "jit", "kernel", "truncated", "sleeping", "runnable"];

/**
 * @param {Run} run
 * @param {string} role
 */
function describeRun({ title, facts, details, remarks, graveRemarks }, role) {
  const line = make("div", "facts");
  if (role) line.append(make("span", "", `${role} `, make("b", "", title)));
  for (const [value, label, isPoor] of facts)
    line.append(make("span", isPoor ? "poor" : "", make("b", "", value), ` ${label}`));
  const more = make("div", "", ...details.map((text) => make("p", "detail", text)));
  more.hidden = true;
  if (details.length) {
    const button = make("button", "", "Details");
    button.onclick = () => (more.hidden = !more.hidden);
    line.append(button);
  }
  const said = remarks.map((text, i) =>
    make("p", i < graveRemarks ? "remark poor" : "remark", text),
  );
  return make("section", "", line, more, ...said);
}

/** @param {Profile} profile */
export function showHeader({ data, isDiff }) {
  element("title").textContent = element("title").title = data.title;
  document.body.classList.toggle("diff", isDiff);
  document.body.classList.toggle("source", data.source.count > 0);
  const roles = isDiff ? ["Before", "After"] : [""];
  element("runs").replaceChildren(...data.runs.map((run, i) => describeRun(run, roles[i])));
  if (data.diff) element("runs").append(make("p", "measure", data.diff.description));
}

/**
 * @param {Scene} scene
 * @param {boolean} isChart
 */
function showLegend({ palette, boxes }, isChart) {
  const { profile } = boxes.tree;
  const keys = profile.isDiff
    ? [
        [palette.colour("grew"), "grew"],
        [palette.colour("shrank"), "shrank (struck out if gone)"],
        [palette.colour("task"), "within noise"],
      ]
    : LEGEND_KINDS.filter((kind) => profile.kinds.has(kind)).map((kind) => [
        palette.colour(kind),
        kind === "jit" ? "JIT" : kind,
      ]);
  if (!profile.isDiff && profile.hasTwoParts && !isChart)
    keys.push([palette.colour("sleeping", 0, 10), "tinted by time off CPU"]);
  element("legend").replaceChildren(
    ...keys.map(([colour, text]) => make("span", "", swatch(colour), text)),
  );
}

/**
 * Says what the graph leaves out, with a button to undo each part of that.
 * @param {Scene} scene
 * @param {Store} store
 */
export function showFooter(scene, store) {
  const {
    boxes: { focus, measure, root, tree },
    zoomed,
  } = scene;
  showLegend(scene, store.state.chart);
  element("filters").replaceChildren();
  /** @type {(text: string, undo: Partial<State>) => void} */
  const addFilter = (text, undo) => {
    const button = make("button", "", `× ${text}`);
    button.onclick = () => store.update(undo);
    element("filters").append(button);
  };
  const [first, end] = selectedSpan(store.state);
  if (end < Infinity) {
    const { startTime, sliceTime } = tree.profile.data;
    addFilter(
      `${formatTime((end - first) * sliceTime)} from ${formatTime(startTime + first * sliceTime)}`,
      { span: "" },
    );
  }
  if (focus) addFilter(`Focus: ${focus.name}`, { focus: "", zoom: "" });
  const [from, to] = parseRange(store.state.window) ?? [0, 0];
  if (store.state.chart && to) addFilter(`Zoom: ${formatTime(1000 * (to - from))}`, { window: "" });
  if (!store.state.chart && zoomed !== root) addFilter(`Zoom: ${zoomed.label.name}`, { zoom: "" });
  showStatus(scene, zoomed);

  const empty = element("empty");
  empty.hidden = measure.share(root.total) > 0;
  empty.textContent = tree.profile.samples.count
    ? "No samples are in this selection."
    : "This profile has no samples.";
}

/**
 * One line about a frame, which a screen reader also speaks.
 * @param {Scene} scene
 * @param {Scene["zoomed"]} box
 */
export function showStatus({ boxes: { measure } }, box) {
  element("status").textContent = box.size ? `${measure.format(box.total)} ${box.label.name}` : "";
}
