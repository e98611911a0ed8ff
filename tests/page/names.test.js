// How names are shortened, in a font whose every character is 10 pixels wide.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

// Outside a package, Node takes a .js file for CommonJS.
const source = readFileSync(new URL("../../profiler/view/page/names.js", import.meta.url));
const { fitName } = await import(`data:text/javascript;base64,${source.toString("base64")}`);

const context = { measureText: (text) => ({ width: 10 * text.length }) };

test("a name gives up first what says least", () => {
  for (const [name, expected] of [
    ["parse", "parse"],
    ["parse_arguments", "parse_ar…"],
    ["v8::internal::Heap::Sweep", "…Heap::Sweep"],
    ["std::vector<...>::push_back", "…push_back"],
    ["app::(anonymous namespace)::collect_all", "collect…"],
    ["JS:*render /srv/app/lib/view.js:3", "JS:*render …/view.js:3"],
    ["int java.util.HashMap.hash(java.lang.Object)", "…HashMap.hash"],
  ])
    assert.equal(fitName(context, name, 10 * expected.length), expected);
});
