// Everything that the reader has chosen. It lives in the URL's fragment, so a view can be linked
// to, and Back undoes a step.

/** @import { Profile } from "./profile.js" */

/** @param {Profile} profile */
function defaultState({ data: { options }, isDiff }) {
  return {
    /** Ids of the labels on the way to the zoomed frame, in base 36, with dots between. */
    zoom: "",
    /** The id of the label at the root of the graph, likewise. */
    focus: "",
    search: "",
    inverted: false,
    /** Whether the flame chart is shown in place of the flame graph. */
    chart: false,
    /** The time that the chart is zoomed to: "START-END", in microseconds. */
    window: "",
    /** "program:NAME", "pid:NUMBER" or "tid:NUMBER". */
    task: "",
    split: options.byThread ? "thread" : options.byProcess ? "process" : "program",
    /** "FIRST-END", in slices of time. */
    span: "",
    /** One of the two parts of the weights: "on" or "off" the CPU, "before" or "after". */
    show: "",
    inlined: !options.noInlined,
    kernel: !options.noKernel,
    runtime: Boolean(options.showsRuntime),
    merge: Boolean(options.mergeTiers),
    sorted: false,
    table: innerWidth > 900,
    /** A column of the table, with "-" before it for the reverse order. */
    order: isDiff ? "change" : "self",
    /** "light" or "dark", if not the system's choice. */
    theme: "",
  };
}

/** @typedef {ReturnType<typeof defaultState>} State */

export class Store {
  /**
   * @param {Profile} profile
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    this.hasChart = profile.data.spans.count > 0;
    this.defaults = defaultState(profile);
    this.state = this.#readFragment();
    this.onChange = onChange;
    addEventListener("popstate", () => {
      this.state = this.#readFragment();
      onChange();
    });
  }

  /**
   * @param {Partial<State>} changes
   * @param {"step" | "amend"} [kind] whether Back should stop at the view that this one replaces
   */
  update(changes, kind = "step") {
    const old = this.#fragment();
    // The chart follows a new span.
    this.state = { ...this.state, ...("span" in changes && { window: "" }), ...changes };
    const fragment = this.#fragment();
    if (fragment === old) return;
    this.onChange();
    if (kind === "step") history.pushState(null, "", fragment);
    else history.replaceState(null, "", fragment);
  }

  #fragment() {
    const fields = new URLSearchParams();
    for (const [key, value] of Object.entries(this.state)) {
      if (value !== this.defaults[/** @type {keyof State} */ (key)])
        fields.set(key, typeof value === "boolean" ? String(Number(value)) : value);
    }
    return `#${fields}`;
  }

  /** @returns {State} */
  #readFragment() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(this.defaults).map(([key, usual]) => {
      const given = fields.get(key);
      return [key, given === null ? usual : typeof usual === "boolean" ? given === "1" : given];
    });
    const state = Object.fromEntries(entries);
    return { ...state, chart: state.chart && this.hasChart };
  }
}

/**
 * @param {string} text such as "3-12"
 * @returns {[number, number] | undefined}
 */
export function parseRange(text) {
  const [, first, end] = /^(\d{1,15})-(\d{1,15})$/.exec(text)?.map(Number) ?? [];
  return first < end ? [first, end] : undefined;
}

/**
 * The selected slices, as the first and one past the last.
 * @param {State} state
 * @returns {[number, number]}
 */
export function selectedSpan({ span }) {
  return parseRange(span) ?? [0, Infinity];
}

/**
 * For each thread, whether it is selected.
 * @param {Profile} profile
 * @param {State} state
 */
export function selectedThreads({ threads }, { task }) {
  return threads.map(({ program, pid, tid }) =>
    ["", `program:${program}`, `pid:${pid}`, `tid:${tid}`].includes(task),
  );
}
