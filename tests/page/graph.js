// The flame graph, its table and its controls.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { example, isFirefox } from "./browser.js";
import {
  ROW,
  WINDOW,
  back,
  bounds,
  click,
  expectHue,
  flamewalk,
  fragment,
  isShown,
  open,
  page,
  pageOf,
  point,
  press,
  search,
  service,
  settled,
  shownText,
  spot,
  table,
  text,
  texts,
} from "./reader.js";

test("the header has the command, the run's figures and the remarks", async () => {
  await open(service);
  assert.equal(await text("h1"), "./service --port 80");
  assert.match(
    await text(".facts"),
    /1,000 samples.*800 ms.*1,000 Hz.*95.0% of stacks complete.*no samples lost/,
  );
  assert.equal(await text(".remark:not(.poor)"), "A note from the recorder.");
  await page.click(".facts button");
  assert.match(await shownText("#runs"), /50 of the stacks \(5.0%\) met code/);
});

test("each kind of frame has its colour, and a place in the legend", async () => {
  await open(service);
  await expectHue(0.03, 2, 355);
  await expectHue(0.3, 2, 26);
  await expectHue(0.3, 4, 46);
  await expectHue(0.55, 4, 140);
  await expectHue(0.4, 5, 268);
  await expectHue(0.97, 4, 212);
  assert.match(await text("#legend"), /^nativeinlinedJITkerneltruncatedsleeping/);
});

test("the tooltip has the whole name, object, line, total and self", async () => {
  await open(service);
  assert.equal(await point(0.7, 6), "15.0% hash");
  assert.deepEqual((await shownText("#tooltip")).split("\n"), [
    "hash(int)",
    "native · /usr/bin/example",
    "example.c:42",
    "Total\t15.0%\t150 samples\t150 ms",
    "Self\t15.0%\t150 samples\t150 ms",
    "In all stacks\t30.0%\t300 samples\t300 ms",
  ]);
});

test("a click zooms, a link keeps the view, and Back undoes it", async () => {
  await open(service);
  await click(0.3, 3);
  assert.equal(await point(0.9, 4), "10.0% read");
  await page.reload();
  assert.equal(await point(0.91, 4), "10.0% read");
  await back();
  assert.equal(await point(0.95, 4), "10.0% [sleeping]");
});

test("the keyboard moves, zooms and leaves", async () => {
  await open(service);
  await press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight");
  assert.equal(await text("#status"), "35.0% run");
  await press("Enter");
  assert.equal(await text("#filters"), "× Zoom: run");
  await press("Backspace");
  assert.equal(await text("#filters"), "× Zoom: main");
  await press("Escape");
  assert.equal(await fragment(), "");
});

test("a search counts each sample once, and steps from the widest match", async () => {
  await open(service);
  await press("/");
  await page.keyboard.type("walk|^ha.h");
  await settled();
  assert.equal(await text("#matched"), "30.0% · 3 frames");
  await expectHue(0.75, 4, 318);
  assert.deepEqual([...(await table()).keys()], ["hash", "walk"]);
  await press("Enter");
  assert.equal(await text("#status"), "15.0% walk");
  await press("Shift+Enter");
  assert.equal(await text("#status"), "5.0% hash");
  assert.equal(await text("#matched"), "30.0% · 3 of 3");

  for (const [pattern, expected] of [
    ["JS:*render", /^15.0%/],
    ["[sleep", /^10.0%/],
    ["HASH", /^no match/],
  ]) {
    assert.match(await search(pattern), expected);
  }
});

test("the inverted view starts from what ran", async () => {
  await open(service);
  await press("i");
  assert.equal(await point(0.1, 1), "30.0% hash");
  assert.equal(await point(0.1, 2), "15.0% walk");
  assert.equal(await point(0.2, 2), "10.0% work");
  assert.equal(await point(0.1, 5), "15.0% main");
});

test("the table counts recursion once, sorts, and focuses the graph", async () => {
  await open(service);
  assert.equal((await table()).get("walk"), "– 15.0%");
  await page.click("#order-total");
  assert.deepEqual([...(await table()).keys()].slice(0, 2), ["main", "parse"]);
  await page.click("td[title=parse]");
  assert.equal(await point(0.9, 1), "10.0% read");
  await press("i");
  assert.equal(await point(0.8, 1), "40.0% main");
});

test("the switches move time to the frame that remains", async () => {
  await open(service);
  await press("l", "k", "m");
  const figures = await table();
  assert.equal(figures.get("parse"), "30.0% 40.0%");
  assert.equal(figures.get("read"), "10.0% 10.0%");
  assert.equal(figures.get("JS:render app.js:3"), "20.0% 20.0%");
  assert.equal(await fragment(), "#inlined=0&kernel=0&merge=1");
});

test("a thread can be picked or split off, and either side of the CPU shown alone", async () => {
  await open(service);
  await page.select("#split", "thread");
  assert.equal(await point(0.9, 2), "20.0% worker (11)");
  await page.select("#task", "tid:11");
  assert.equal((await table()).get("hash"), "50.0% 50.0%");
  await page.select("#show", "on");
  assert.deepEqual([...(await table()).keys()], ["hash", "work"]);
  await page.select("#show", "off");
  assert.deepEqual([...(await table()).keys()], ["[sleeping]", "wait", "work"]);
});

test("a drag on the timeline selects a span, and a click drops it", async () => {
  await open(service);
  const { x, y, width } = await bounds("#timeline");
  await page.mouse.move(x + 0.51 * width, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + 0.68 * width, y + 10);
  await page.mouse.up();
  assert.deepEqual([...(await table())][0], ["JS:*render app.js:3", "100.0% 100.0%"]);
  await page.click("#timeline");
  assert.equal(await fragment(), "");
});

test("a wait fills the time that it lasted", async () => {
  // Slices are 1 ms here, and the wait is from 100 to 200 ms.
  await open(service, "#span=150-250");
  assert.equal((await table()).get("[sleeping]"), "33.3% 33.3%");
});

test("the theme follows the system until it is chosen", async () => {
  const background = () => page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
  await open(service);
  assert.equal(await background(), "rgb(255, 255, 255)");
  await press("d");
  assert.equal(await background(), "rgb(20, 23, 28)");
  if (isFirefox) return; // Puppeteer cannot change its system theme.
  await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
  await open(service);
  assert.equal(await background(), "rgb(20, 23, 28)");
  await page.emulateMediaFeatures([]);
});

test("a mangled link still shows the graph", async () => {
  await open(
    service,
    "#zoom=zz.%&focus=-1&span=x&order=__proto__&split=no&show=no&window=9-1&search=",
  );
  assert.equal(await text("#status"), "100.0% all");
  await open(service, "#task=tid:99");
  assert.equal(await shownText("#empty"), "No samples are in this selection.");
});

test("an empty profile says so", async () => {
  await open(example("empty"));
  assert.equal(await shownText("#empty"), "This profile has no samples.");
  await press("ArrowDown", "Enter", "i", "n", "f");
});

test("a stack 3,000 deep can be searched to its end, both ways up", async () => {
  await open(example("deep"), "#search=bottom");
  await press("n");
  assert.equal(await text("#status"), "<0.1% bottom");
  assert.ok((await page.$eval("#scroller", (scroller) => scroller.scrollTop)) > 2950 * ROW);
  await press("i", "n", "ArrowDown");
  assert.equal(await text("#status"), "<0.1% recurse");
});

const AWKWARD_NAMES = [
  "</script><script>window.ran=1</script>",
  "<!--<script>",
  "</title></text><img src=x onerror=window.ran=1>",
  "\"quoted\" 'twice' \\",
  "a&amp;b;c]]>",
  "two lines",
  "\\x1b[31mred",
  "bad\\xff\\xc0",
  "@SCRIPT@",
  "名前",
];

test("awkward names stay text in the page", async () => {
  await open(example("awkward"));
  assert.deepEqual([...(await table()).keys()].sort(), [...AWKWARD_NAMES].sort());
  assert.deepEqual(await texts(".remark"), AWKWARD_NAMES);
  assert.equal(await page.title(), `${AWKWARD_NAMES[2]} · flamewalk`);
  for (let i = 0; i < AWKWARD_NAMES.length; i++) await point((i + 0.5) / AWKWARD_NAMES.length, 2);
  assert.deepEqual(await page.evaluate(() => [Boolean(window.ran), document.images.length]), [
    false,
    0,
  ]);
});

test("awkward names stay text in the SVG", async () => {
  await open(example("awkward", "svg"));
  const tags = await page.$$eval("*", (all) => [...new Set(all.map((each) => each.tagName))]);
  assert.deepEqual(tags, ["svg", "rect", "text", "g", "title"]);
  const titles = await page.$$eval("title", (all) => all.map((each) => each.textContent));
  for (const name of AWKWARD_NAMES) assert.ok(titles.includes(`${name} (10 samples, 10.0%)`), name);
});

test("a diff shows what grew, what vanished and what is noise", async () => {
  writeFileSync("before.folded", "app;main;gone 400\napp;main;kept 300\napp;main;steady 300\n");
  writeFileSync("after.folded", "app;main;kept 1380\napp;main;steady 620\n");
  flamewalk("diff", "-q", "before.folded", "after.folded", "-o", "diff.html");
  await open("diff.html");
  await expectHue(0.15, 3, 212);
  await expectHue(0.5, 3, 6);
  assert.equal(await point(0.19, 3), "40.0% → 0.0% gone");
  assert.equal(await point(0.21, 3), "30.0% → 69.0% kept");
  assert.deepEqual([...(await table())].slice(0, 3), [
    ["gone", "40.0% – −40.0 −40.0"],
    ["kept", "30.0% 69.0% +39.0 +39.0"],
    ["steady", "30.0% 31.0% ~ +1.0 ~ +1.0"],
  ]);
  await page.select("#show", "after");
  assert.equal(await point(0.1, 3), "30.0% → 69.0% kept");
});

test("the table has the rows that report has", async () => {
  await open(pageOf(["main;add 40", "main;sum;add_[i] 30", "main 20", "idle 10"]));
  assert.deepEqual(Object.fromEntries(await table()), {
    add: "70.0% 70.0%",
    main: "20.0% 90.0%",
    idle: "10.0% 10.0%",
    sum: "– 30.0%",
  });
  await page.click("#rows tr");
  assert.equal(await point(0.5, 0), "70.0% add");
});

test("folded text has no timeline and no threads to pick", async () => {
  await open(pageOf(["app;main;work 3"]), "#chart=1");
  assert.equal(await point(0.5, 3), "100.0% work");
  for (const id of ["timeline", "task", "split", "show", "over-time", "runtime"])
    assert.equal(await isShown(`#${id}`), false, id);
});

test("a tier's focus and zoom carry over when tiers are merged, and back", async () => {
  await open(service);
  await click(0.55, 4);
  await press("m");
  assert.equal(await text("#filters"), "× Zoom: JS:render app.js:3");
  await press("f");
  assert.equal(await text("#status"), "20.0% JS:render app.js:3");
  await press("m");
  assert.equal(await text("#status"), "15.0% JS:*render app.js:3");
  await page.click("td[title^='JS:~render']");
  await press("m");
  assert.equal(await point(0.5, 0), "20.0% JS:render app.js:3");
});

test("the keyboard selects, moves and resizes a span", async () => {
  await open(service);
  await page.focus("#timeline");
  await press("ArrowRight", "Shift+ArrowRight");
  assert.equal(await text("#filters"), "× 80 ms from 0 ms");
  await press("ArrowLeft", ...Array(11).fill("ArrowRight"));
  assert.equal(await text("#filters"), "× 80 ms from 440 ms");
  assert.equal((await table()).get("JS:*render app.js:3"), "100.0% 100.0%");
  await press("Escape");
  assert.equal(await fragment(), "");
});

test("the keyboard walks the table, and keeps its place", async () => {
  await open(service);
  const names = [...(await table()).keys()];
  await page.focus("#order-total");
  await press("Tab", "ArrowDown", "ArrowDown", "ArrowUp", "Enter");
  assert.equal(await text("#filters"), `× Focus: ${names[1]}`);
  await press("ArrowDown", "Enter");
  assert.equal(await text("#filters"), `× Focus: ${names[2]}`);
  await press("End", "Enter");
  assert.equal(await text("#filters"), `× Focus: ${names.at(-1)}`);
});

test("a first tap shows a frame's details, and a second zooms", async () => {
  await open(service);
  await page.touchscreen.tap(...(await spot(0.7, 6)));
  await page.waitForSelector("#tooltip", { visible: true });
  assert.match(await shownText("#tooltip"), /^hash\(int\)/);
  assert.equal(await fragment(), "");
  await page.touchscreen.tap(...(await spot(0.72, 6)));
  await page.waitForSelector("#filters button");
  assert.equal(await text("#filters"), "× Zoom: hash");
});

test("a short window leaves most of its height to the graph", async (context) => {
  context.after(() => page.setViewport(WINDOW));
  await page.setViewport({ width: 660, height: 320 });
  await open(service);
  const { height, bottom } = await bounds("#scroller");
  assert.ok(height >= 160 && bottom <= 320, `it is ${height} high, and ends at ${bottom}`);
});

test("a page made with filters says so", async () => {
  flamewalk("flame", "-q", example("service", "zst"), "--focus=parse", "--to=1.5", "-o", "f.html");
  await open("f.html");
  assert.ok((await texts(".remark")).includes("Filtered with --focus 'parse' --to 1.5s."));
});

test("one sample is singular", async () => {
  await open(pageOf(["app;main 1"]));
  await point(0.5, 2);
  assert.match(await text(".facts"), /^1 sample100/);
  assert.match(await shownText("#tooltip"), /1 sample\b/);
  assert.equal(await page.$eval("#rows td:last-child", (cell) => cell.title), "1 sample");
});

test("a diff's table says what is gone and what is new", async () => {
  writeFileSync("both.folded", "app;old 400 0\napp;young 0 300\napp;rare 0 1\n");
  flamewalk("diff", "-q", "both.folded", "-o", "fates.html");
  await open("fates.html");
  assert.deepEqual((await texts("td.name")).sort(), ["app", "old (gone)", "rare", "young (new)"]);
});

test("a diff of times has the figures and the noise that the command gives", async () => {
  const runs = [example("service", "zst"), "later.zst"];
  flamewalk("export", "-q", runs[0], runs[0], "-o", runs[1]);
  flamewalk("diff", "-q", "--measure=time", ...runs, "-o", "times.html");
  await open("times.html");
  assert.match(
    await text(".measure"),
    /^Comparing wall-clock time. The whole run: 1.00 s → 2.00 s/,
  );
  const figures = await table();
  assert.equal(figures.get("hash"), "300 ms 600 ms +300 ms +300 ms");
  // One wait of 100 ms against two is too little evidence.
  assert.equal(figures.get("[sleeping]"), "100 ms 200 ms ~ +100 ms ~ +100 ms");
});
