// The toolbar's pickers and switches.

import { element, typedElement } from "./dom.js";
import { formatShare } from "./measure.js";

/** @import { Profile } from "./profile.js" */
/** @import { State, Store } from "./state.js" */

/** @typedef {{text: string, weight: number, parts: Map<string, Task>}} Task */

/** Each has a button with that id. */
export const SWITCH_KEYS = /** @type {const} */ ({
  l: "inlined",
  k: "kernel",
  r: "runtime",
  m: "merge",
  w: "sorted",
  t: "table",
});
const PICKERS = /** @type {const} */ (["task", "split", "show"]);

/**
 * Programs, their processes and their threads, each by its value of State's `task`.
 * @param {Profile} profile
 */
function groupTasks({ samples, threads }) {
  const weights = new Float64Array(threads.length);
  samples.thread.forEach((thread, id) => (weights[thread] += samples.weight[id]));
  /** @type {Task} */
  const all = { text: "", weight: samples.whole[0] + samples.whole[1], parts: new Map() };
  threads.forEach(({ program, pid, tid, processLabel, threadLabel }, id) => {
    if (!weights[id]) return;
    const levels = [
      [`program:${program}`, program],
      [`pid:${pid}`, processLabel.name],
      [`tid:${tid}`, threadLabel.name],
    ];
    let parent = all;
    for (const [value, text] of levels) {
      const task = parent.parts.get(value) ?? { text, weight: 0, parts: new Map() };
      task.weight += weights[id];
      parent.parts.set(value, task);
      parent = task;
    }
  });
  return all;
}

/**
 * The busiest first. A task that is all of its parent needs no line.
 * @param {HTMLSelectElement} picker
 * @param {Task} parent
 * @param {number} whole
 * @param {string} indent
 */
function addTasks(picker, parent, whole, indent) {
  const isListed = parent.parts.size > 1;
  for (const [value, task] of [...parent.parts].sort((a, b) => b[1].weight - a[1].weight)) {
    if (isListed)
      picker.add(new Option(`${indent}${task.text} · ${formatShare(task.weight / whole)}`, value));
    addTasks(picker, task, whole, isListed ? `${indent}\u2003` : indent);
  }
}

/**
 * Fills in the toolbar, leaving out what could make no difference to this profile.
 * @param {Profile} profile
 * @param {Store} store
 */
export function setUpControls(profile, store) {
  const task = typedElement("task", HTMLSelectElement);
  const all = groupTasks(profile);
  task.add(new Option(profile.threads.some(({ tid }) => tid) ? "All threads" : "All programs", ""));
  addTasks(task, all, all.weight, "");
  task.hidden = task.length === 1;
  element("split").hidden =
    store.defaults.split === "program" && (task.hidden || !profile.threads.some(({ tid }) => tid));

  const show = typedElement("show", HTMLSelectElement);
  const parts = profile.isDiff
    ? { "": "Widths: both runs", before: "Widths: before", after: "Widths: after" }
    : { "": "On and off CPU", on: "On CPU", off: "Off CPU" };
  for (const [value, text] of Object.entries(parts)) show.add(new Option(text, value));
  show.hidden = !profile.hasTwoParts;

  element("inlined").hidden = !profile.kinds.has("inlined");
  element("kernel").hidden = !profile.kinds.has("kernel");
  element("merge").hidden = !profile.places.some((place) => place.mergedLabel !== place.label);
  element("runtime").hidden = !profile.hasRuntime;
  element("over-time").hidden = !profile.data.spans.count;

  for (const id of PICKERS) {
    const picker = typedElement(id, HTMLSelectElement);
    picker.onchange = () => store.update({ [id]: picker.value });
  }
  for (const id of Object.values(SWITCH_KEYS))
    element(id).onclick = () => store.update({ [id]: !store.state[id] });
  element("top-down").onclick = () => store.update({ chart: false, inverted: false, zoom: "" });
  element("inverted").onclick = () => store.update({ chart: false, inverted: true, zoom: "" });
  element("over-time").onclick = () => store.update({ chart: true });
  element("show-help").onclick = () => typedElement("help", HTMLDialogElement).showModal();
}

/** @param {State} state */
export function showControls(state) {
  for (const id of PICKERS) typedElement(id, HTMLSelectElement).value = state[id];
  for (const id of Object.values(SWITCH_KEYS)) element(id).ariaPressed = String(state[id]);
  element("top-down").ariaPressed = String(!state.chart && !state.inverted);
  element("inverted").ariaPressed = String(!state.chart && state.inverted);
  element("over-time").ariaPressed = String(state.chart);
  typedElement("sorted", HTMLButtonElement).disabled = state.inverted || state.chart;
  element("scroller").hidden = state.chart;
  element("chart-scroller").hidden = !state.chart;
}
