// Searching.

import assert from "node:assert/strict";
import { test } from "node:test";
import { back, fragment, open, page, pageOf, press, search, service, text } from "./reader.js";

test("a pasted name with brackets matches only itself", async () => {
  await open(pageOf(["app;main;[jit] 10", "app;main;sum(int[]) 20", "app;main;item 70"]));
  assert.equal(await search("[jit]"), "10.0% · 1 frame");
  assert.equal(await search("(int[])"), "20.0% · 1 frame");
  assert.equal(await search("[unknown]"), "no match");
  assert.equal(await search("^[is][tu]"), "90.0% · 2 frames");
});

test("a whole C++ name matches", async () => {
  await open(service);
  assert.equal(await search("parse(int)"), "40.0% · 1 frame");
  assert.equal(await search("int"), "no match");
});

test("the figure counts only what the focus shows", async () => {
  await open(service);
  await page.click("td[title=walk]");
  assert.equal(await search("hash"), "15.0% · 1 frame");
  assert.equal(await search("main"), "no match");
  await page.click("#inverted");
  assert.equal(await text("#matched"), "15.0% · 1 frame");
});

test("the widest of over 1,000 matches comes first", async () => {
  const narrow = Array.from({ length: 1100 }, (_, i) => `app;crowd;hit_${i} 1`);
  await open(pageOf([...narrow, "app;lone;hit_wide 900"]), "#search=hit");
  await press("n");
  assert.equal(await text("#status"), "45.0% hit_wide");
  assert.equal(await text("#matched"), "100.0% · 1 of 1000+");
});

test("a pattern that takes for ever is given up, and the next one works", async () => {
  await open(pageOf([`app;${"a".repeat(60)}b 1`, "app;other 3"]));
  assert.equal(await search("(a+)+$"), "no match · too slow as a pattern");
  assert.equal(await search("^a+b$"), "25.0% · 1 frame");
});

test("Back undoes a search, as one step", async () => {
  await open(service);
  await press("w", "/");
  await page.keyboard.type("hash");
  await press("ArrowDown", "/");
  await page.keyboard.type("walk");
  await back();
  assert.equal(await fragment(), "#search=hash&sorted=1");
  await back();
  assert.equal(await fragment(), "#sorted=1");
  assert.equal(await text("#matched"), "");
});
