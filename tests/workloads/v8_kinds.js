// v8_kinds.js KIND MILLISECONDS: runs one kind of code for that much CPU time.
"use strict";
const { Worker, isMainThread } = require("worker_threads");
const vm = require("vm");

/** @param {() => unknown} step @param {number} milliseconds */
function repeat(step, milliseconds) {
  const used = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
  for (const end = used() + milliseconds; used() < end; ) step();
}

/** @param {number} sum */
function inner(sum) {
  for (let i = 0; i < 2000; i++) sum = (sum * 31 + i) & 0xffffff; // the hot line
  return sum;
}

/** @param {number} sum */
function middle(sum) {
  return inner(sum) ^ 1; // the calling line
}

function outer() {
  let sum = 0;
  for (let i = 0; i < 50; i++) sum = middle(sum);
  return sum;
}

/** @param {number} seed */
const makeClosure = (seed) =>
  function closure() {
    return inner(seed);
  };

function closures() {
  return Array.from({ length: 50 }, (_, i) => makeClosure(i)).map((each) => each());
}

const text = "ab".repeat(20000);
const match = () => /(a|b)+?c{2}/y.test(text);

/** A module whose function 0, named `spin`, counts down, and whose nameless function 1 calls it. */
function makeWasm() {
  /** @param {number} id @param {number[]} bytes */
  const sized = (id, bytes) => [id, bytes.length, ...bytes];
  /** @param {string} name */
  const counted = (name) => [name.length, ...Buffer.from(name)];
  const spin = [0, 0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x0b];
  const caller = [0, 0x20, 0, 0x10, 0, 0x0b];
  const bytes = [
    ...Buffer.from("\0asm\x01\0\0\0"),
    ...sized(1, [1, 0x60, 1, 0x7f, 0]),
    ...sized(3, [2, 0, 0]),
    ...sized(7, [1, ...counted("run"), 0, 1]),
    ...sized(10, [2, spin.length, ...spin, caller.length, ...caller]),
    ...sized(0, [...counted("name"), ...sized(1, [1, 0, ...counted("spin")])]),
  ];
  return new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(bytes))).exports.run;
}

// Each generation is two functions of the same shape as the last, which the collector then frees.
// Only `callerN` ever calls `calleeN`, from `even` or `odd` as N is. Needs --expose-gc.
let generation = 0;
/** @param {() => number} run */
const even = (run) => run() + 1;
/** @param {() => number} run */
const odd = (run) => run() + 2;

function churn() {
  const n = 100000 + generation++;
  const source = `(() => {
    function callee${n}(s) { for (let i = 0; i < 9000; i++) s = (s * 31 + i) & 0xffff; return s; }
    return function caller${n}() {
      let s = 0;
      for (let i = 0; i < 400; i++) s += callee${n}(i);
      return s;
    };
  })()`;
  (n % 2 ? odd : even)(vm.runInThisContext(source, { filename: `made${n}.js` }));
  globalThis.gc();
}

const [kind, milliseconds] = process.argv.slice(2);
if (kind === "worker" && isMainThread) {
  new Worker(__filename, { argv: [kind, milliseconds] });
} else if (kind === "wasm") {
  const run = makeWasm();
  repeat(() => run(1e6), +milliseconds);
} else {
  repeat({ calls: outer, worker: outer, closures, regexp: match, churn }[kind], +milliseconds);
}
