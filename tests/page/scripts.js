// A script's functions: the runtime's frames, tiers and lines.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { example } from "./browser.js";
import {
  click,
  flamewalk,
  isShown,
  open,
  page,
  point,
  press,
  script,
  shownText,
  table,
  text,
  texts,
} from "./reader.js";

const lines = async () =>
  (await texts("#lines tr")).map((row) => row.split(/\s+/).join(" ").trim());

test("a runtime's frames are hidden until they are asked for", async () => {
  await open(script);
  assert.deepEqual(Object.fromEntries(await table()), {
    "App.hot": "80.0% 80.0%",
    "App.main": "– 90.0%",
    deflate: "10.0% 10.0%",
    collect: "10.0% 10.0%",
    start: "– 10.0%",
  });
  await click(0.5, 3);
  await press("r");
  assert.equal((await table()).get("allocate"), "15.0% 15.0%");
  assert.equal(await text("#status"), "70.0% App.hot");
});

test("the tooltip has tiers, and the hottest line instead of the heaviest stack's", async () => {
  await open(script);
  await point(0.5, 3);
  assert.deepEqual((await shownText("#tooltip")).split("\n").slice(1, 3), [
    "JIT · HotSpot · C1 50.0%, C2 28.6%, interpreted 21.4%",
    "shop/App.java:8 (the hottest line, 64.3%)",
  ]);
});

test("among callers, the line is that of the call", async () => {
  await open(script, "#inverted=1");
  assert.equal(await point(0.5, 1), "70.0% App.hot");
  await page.click("td[title=deflate]");
  assert.equal(await point(0.5, 1), "10.0% App.main");
  assert.match(await shownText("#tooltip"), /App.java:30\n/);
});

test("merging tiers joins a function with its inlined calls", async () => {
  await open(script, "#merge=1");
  assert.equal(await point(0.5, 3), "80.0% App.hot");
});

test("a function opens its lines and tiers, with no code by default", async () => {
  await open(script);
  assert.equal(await isShown("#details"), false);
  await page.click("#rows tr");
  assert.equal(
    await text("#tiers"),
    "Self by tier: C1 43.8%, C2 25.0%, interpreted 18.8%, inlined 12.5%",
  );
  assert.deepEqual(await lines(), ["shop/App.java", "55.0% 55.0% 8", "25.0% 25.0% 9"]);
});

test("a page with source shows the text around its lines, as text", async () => {
  mkdirSync("src/shop", { recursive: true });
  const source = Array.from({ length: 40 }, (_, i) => `\t</script><b>line${i + 1}\n`);
  writeFileSync("src/shop/App.java", source.join(""));
  const recording = example("script", "zst");
  flamewalk("flame", "-q", recording, "--with-source", "--source-dir=src", "-o", "source.html");
  await open("source.html");
  await page.click("#rows tr");
  const shown = await lines();
  assert.equal(shown.length, 9);
  assert.deepEqual(shown.slice(3, 5), ["7 </script><b>line7", "55.0% 55.0% 8 </script><b>line8"]);
  assert.doesNotMatch(await page.content(), /line20/);
});
