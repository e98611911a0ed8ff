// Which labels a search's text matches.
//
// A regular expression can take exponential time, and cannot be interrupted. So it runs in a
// worker, which is ended if it takes too long.

/** @import { Profile } from "./profile.js" */

/**
 * @typedef {object} Matches
 * @property {Uint8Array} labels for each label, 1 if it matches
 * @property {boolean} wasTooSlow as a regular expression, so it was taken only as text
 */

const LONGEST_MATCHING = 1000; // milliseconds

const WORKER_SOURCE = `
  let names;
  onmessage = ({ data }) => {
    if (Array.isArray(data)) return void (names = data);
    postMessage(null);
    postMessage(Uint8Array.from(names, (name) => Number(data.test(name))));
  };`;

/** @type {string | undefined} */
let workerAddress;

function makeWorkerAddress() {
  const address = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: "text/javascript" }));
  // @ts-expect-error: TypeScript's library lacks Trusted Types.
  const policy = window.trustedTypes?.createPolicy("search", { createScriptURL: () => address });
  return /** @type {string} */ (policy?.createScriptURL("") ?? address);
}

export class Matcher {
  /** @type {Worker | undefined} */
  #worker;
  #isBusy = false;
  #timer = 0;

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
  }

  /**
   * Calls `onDone`, at once or later, unless another search is started first. Case matters only if
   * the text has a capital.
   * @param {string} text
   * @param {(matches: Matches) => void} onDone
   */
  start(text, onDone) {
    if (this.#isBusy) this.#stopWorker();
    const ignoresCase = !/[A-Z]/.test(text);
    const { labels, isName } = this.#matchText(text, ignoresCase);
    let expression;
    try {
      if (!isName && /[\\^$.*+?()[\]{}|]/.test(text))
        expression = new RegExp(text, ignoresCase ? "i" : "");
    } catch {
      // What is not a regular expression, such as "operator[", is only text.
    }
    if (!expression) return onDone({ labels, wasTooSlow: false });

    const worker = (this.#worker ??= this.#startWorker());
    this.#isBusy = true;
    worker.onmessage = ({ data }) => {
      if (!data) {
        // It has begun. The time that a worker takes to start does not count.
        this.#timer = setTimeout(() => {
          this.#stopWorker();
          onDone({ labels, wasTooSlow: true });
        }, LONGEST_MATCHING);
        return;
      }
      clearTimeout(this.#timer);
      this.#isBusy = false;
      onDone({ labels: labels.map((match, id) => id && match | data[id]), wasTooSlow: false });
    };
    worker.postMessage(expression);
  }

  /**
   * Finds the text letter for letter. `isName` says that it was evidently pasted, and must not also
   * be read as an expression: "[jit]" would match any name with one of three letters.
   * @param {string} text
   * @param {boolean} ignoresCase
   */
  #matchText(text, ignoresCase) {
    const labels = new Uint8Array(this.profile.labels.length);
    let isName = /^\[[^\]]*\]$/.test(text);
    /** @type {(id: number, name: string) => void} */
    const test = (id, name) => {
      if (!id || !(ignoresCase ? name.toLowerCase() : name).includes(text)) return;
      labels[id] = 1;
      isName ||= name === text || /\[|\|\|/.test(text);
    };
    for (const { id, name } of this.profile.labels) test(id, name);
    // Whole names are searched only for text with parameters or template arguments. Otherwise "int"
    // would match every function that takes one.
    if (/[(<]/.test(text)) {
      for (const { label, mergedLabel, wholeName } of this.profile.places) {
        test(label.id, wholeName);
        test(mergedLabel.id, wholeName);
      }
    }
    return { labels, isName };
  }

  #startWorker() {
    const worker = new Worker((workerAddress ??= makeWorkerAddress()));
    worker.postMessage(this.profile.labels.map(({ name }) => name));
    return worker;
  }

  #stopWorker() {
    clearTimeout(this.#timer);
    if (this.#worker) this.#worker.onmessage = null;
    this.#worker?.terminate();
    this.#worker = undefined;
    this.#isBusy = false;
  }
}
