// Makes a new function ten times a second, and runs it for 2 ms. It needs --expose-gc.
const vm = require("vm");

let generation = 0;
setInterval(() => {
  const n = generation++;
  const source = `(() => {
    function callee${n}(s) { for (let i = 0; i < 900; i++) s = (s * 31 + i) & 0xffff; return s; }
    return function caller${n}(s) { return callee${n}(s) + 1; };
  })()`;
  const made = vm.runInThisContext(source, { filename: `made${n}.js` });
  for (const end = performance.now() + 2; performance.now() < end; ) made(n);
  if (n % 100 === 0) globalThis.gc();
}, 100);
