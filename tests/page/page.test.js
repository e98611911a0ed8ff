// The page, used as a reader would use it. The figures come from unit/example_profiles.c.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { after, afterEach, before, test } from "node:test";
import { address, example, launch } from "./browser.js";

const ROW = 18;
let browser, page, service;
let faults = [];
let visits = 0;

before(async () => {
  service = example("service");
  browser = await launch();
  page = await browser.newPage({ viewport: { width: 1300, height: 700 }, reducedMotion: "reduce" });
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (sent) => /^(file|data):/.test(sent.url()) || faults.push(sent.url()));
});
afterEach(() => {
  const seen = faults;
  faults = [];
  assert.deepEqual(seen, []);
});
after(() => browser.close());

async function open(file, fragment = "") {
  await page.mouse.move(0, 0);
  // A new query loads the file afresh, where a new fragment alone would not.
  await page.goto(address(file, `?${visits++}${fragment}`));
}

const text = (selector) => page.textContent(selector);
const fragment = () => new URL(page.url()).hash;

async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Points at a row of the graph, `across` of the way along it, and returns the status line. */
async function point(across, row) {
  const { x, y, width } = await page.locator("#graph").boundingBox();
  await page.mouse.move(x + across * width, y + (row + 0.5) * ROW);
  return text("#status");
}

async function click(across, row) {
  await point(across, row);
  await page.mouse.down();
  await page.mouse.up();
}

/** The hue that is drawn there, in degrees. */
function hueAt(across, row) {
  const read = (canvas, [x, y]) => {
    const [red, green, blue] = canvas.getContext("2d").getImageData(x * canvas.width, y, 1, 1).data;
    const angle = Math.atan2(Math.sqrt(3) * (green - blue), 2 * red - green - blue);
    return ((angle * 180) / Math.PI + 360) % 360;
  };
  return page.$eval("#graph", read, [across, row * ROW + 16]);
}

async function expectHue(across, row, expected) {
  const hue = await hueAt(across, row);
  assert.ok(Math.abs(hue - expected) < 12, `the hue is ${hue}, not about ${expected}`);
}

/** The table's figures, by function. */
async function table() {
  const read = (rows) =>
    rows.map(({ cells: [name, ...figures] }) => [
      name.title,
      figures.map((cell) => cell.textContent).join(" "),
    ]);
  return new Map(await page.$$eval("#rows tr", read));
}

test("the header has the command, the run's figures and the remarks", async () => {
  await open(service);
  assert.equal(await text("h1"), "./service --port 80");
  assert.match(
    await text(".facts"),
    /1,000 samples.*800 ms.*1,000 Hz.*95.0% of stacks complete.*no samples lost/,
  );
  assert.equal(await text(".remark:not(.poor)"), "A note from the recorder.");
  await page.click(".facts button");
  assert.match(await page.innerText("#runs"), /50 of the stacks \(5.0%\) met code/);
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
  assert.deepEqual((await page.innerText("#tooltip")).split("\n"), [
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
  await page.goBack();
  await page.locator("#filters button").waitFor({ state: "detached" });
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
  assert.equal(fragment(), "");
});

test("a search counts each sample once, and steps from the widest match", async () => {
  await open(service);
  await press("/");
  await page.keyboard.type("walk|^ha.h");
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
    await page.fill("#search", pattern);
    assert.match(await text("#matched"), expected);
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
  await page.click("th >> text=Total");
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
  assert.equal(fragment(), "#inlined=0&kernel=0&merge=1");
});

test("a thread can be picked or split off, and either side of the CPU shown alone", async () => {
  await open(service);
  await page.selectOption("#split", "thread");
  assert.equal(await point(0.9, 2), "20.0% worker (11)");
  await page.selectOption("#task", { label: "worker (11) · 20.0%" });
  assert.equal((await table()).get("hash"), "50.0% 50.0%");
  await page.selectOption("#show", "on");
  assert.deepEqual([...(await table()).keys()], ["hash", "work"]);
  await page.selectOption("#show", "off");
  assert.deepEqual([...(await table()).keys()], ["[sleeping]", "wait", "work"]);
});

test("a drag on the timeline selects a span, and a click drops it", async () => {
  await open(service);
  const { x, y, width } = await page.locator("#timeline").boundingBox();
  await page.mouse.move(x + 0.51 * width, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + 0.68 * width, y + 10);
  await page.mouse.up();
  assert.deepEqual([...(await table())][0], ["JS:*render app.js:3", "100.0% 100.0%"]);
  await page.click("#timeline");
  assert.equal(fragment(), "");
});

test("a wait fills the time that it lasted", async () => {
  // Slices are 1 ms here, and the wait is from 100 to 200 ms.
  await open(service, "#span=150-250");
  assert.equal((await table()).get("[sleeping]"), "33.3% 33.3%");
});

test("the theme follows the system until it is chosen", async () => {
  const background = () => page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
  await page.emulateMedia({ colorScheme: "dark" });
  await open(service);
  assert.equal(await background(), "rgb(20, 23, 28)");
  await press("d");
  assert.equal(await background(), "rgb(255, 255, 255)");
  await page.emulateMedia({ colorScheme: "light" });
});

test("a mangled link still shows the graph", async () => {
  await open(service, "#zoom=zz.%&focus=-1&span=x&order=__proto__&split=no&show=no&search=");
  assert.equal(await text("#status"), "100.0% all");
  await open(service, "#task=tid:99");
  assert.equal(await page.innerText("#empty"), "No samples are in this selection.");
});

test("an empty profile says so", async () => {
  await open(example("empty"));
  assert.equal(await page.innerText("#empty"), "This profile has no samples.");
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
  assert.deepEqual(await page.locator(".remark").allTextContents(), AWKWARD_NAMES);
  assert.equal(await page.title(), `${AWKWARD_NAMES[2]} · flamewalk`);
  for (let i = 0; i < AWKWARD_NAMES.length; i++) await point((i + 0.5) / AWKWARD_NAMES.length, 2);
  assert.deepEqual(await page.evaluate(() => [window.ran, document.images.length]), [undefined, 0]);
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
  execFileSync("flamewalk", ["diff", "-q", "before.folded", "after.folded", "-o", "diff.html"]);
  await open("diff.html");
  await expectHue(0.15, 3, 212);
  await expectHue(0.5, 3, 6);
  assert.equal(await point(0.19, 3), "40.0% → 0.0% gone");
  assert.equal(await point(0.21, 3), "30.0% → 69.0% kept");
  assert.deepEqual([...(await table())].slice(0, 3), [
    ["gone", "40.0% 0.0% −40.0 −40.0"],
    ["kept", "30.0% 69.0% +39.0 +39.0"],
    ["steady", "30.0% 31.0% ~ +1.0 ~ +1.0"],
  ]);
  await page.selectOption("#show", "after");
  assert.equal(await point(0.1, 3), "30.0% → 69.0% kept");
});

test("the table has the rows that report has", async () => {
  writeFileSync("rows.folded", "main;add 40\nmain;sum;add_[i] 30\nmain 20\nidle 10\n");
  execFileSync("flamewalk", ["flame", "-q", "rows.folded", "-o", "rows.html"]);
  await open("rows.html");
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
  writeFileSync("text.folded", "app;main;work 3\n");
  execFileSync("flamewalk", ["flame", "-q", "text.folded", "-o", "text.html"]);
  await open("text.html");
  assert.equal(await point(0.5, 3), "100.0% work");
  assert.equal(await page.locator("#timeline:visible, select:visible").count(), 0);
});
