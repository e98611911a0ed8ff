// The flame chart.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  ROW,
  bounds,
  expectHueAt,
  fragment,
  open,
  page,
  press,
  script,
  service,
  text,
} from "./reader.js";

// The pixels above the first row of each thread: the axis, and headings of 22.
const MAIN = 15 + 22;
const WORKER = MAIN + 5 * ROW + 22;

/** The pixel in a row of a thread, `across` of the way along the chart. */
async function chartSpot(across, top, row) {
  const { x, y, width } = await bounds("#chart");
  return [Math.round(x + across * width), Math.round(y + top + (row + 0.5) * ROW)];
}

async function pointAt(across, top, row) {
  await page.mouse.move(...(await chartSpot(across, top, row)));
  return text("#status");
}

const windowIs = (wanted) =>
  page.waitForFunction((end) => location.hash.endsWith(end), { polling: 10 }, `window=${wanted}`);

test("the chart has each thread's stacks in order of time, and its waits", async () => {
  await open(service);
  await press("o");
  assert.equal(await pointAt(0.1, MAIN, 0), "750 ms from 0 s main");
  assert.equal(await pointAt(0.1, MAIN, 1), "400 ms from 0 s parse");
  assert.equal(await pointAt(0.7, MAIN, 2), "50 ms from 0.55 s JS:~render app.js:3");
  assert.equal(await pointAt(0.97, MAIN, 0), "50 ms from 0.75 s [truncated]");
  assert.equal(await pointAt(0.2, WORKER, 2), "100 ms from 0.1 s [sleeping]");
  assert.equal(await pointAt(0.5, WORKER, 0), "");
  await expectHueAt("#chart", 0.6, MAIN + 2 * ROW + 14, 140);
  await expectHueAt("#chart", 0.24, WORKER + 2 * ROW + 14, 212);
});

test("a click, the keys, a drag and the wheel zoom and pan the chart", async () => {
  await open(service, "#chart=1");
  await page.mouse.click(...(await chartSpot(0.45, MAIN, 2)));
  assert.equal(await fragment(), "#chart=1&window=295000-405000");
  assert.equal(await pointAt(0.1, MAIN, 3), "100 ms from 0.3 s sys_read");
  await press("Escape", "=", "ArrowRight");
  await windowIs("240000-640000");

  await page.mouse.move(...(await chartSpot(0.05, MAIN, 0)));
  await page.mouse.down();
  await page.mouse.move(...(await chartSpot(0.95, MAIN, 0)));
  await page.mouse.up();
  await windowIs("0-400000");
  await page.keyboard.down("Control");
  await page.mouse.wheel({ deltaY: 400 });
  await page.keyboard.up("Control");
  await windowIs("0-800000");
});

test("the chart follows the span, the thread, the switches and the search", async () => {
  await open(service, "#chart=1&span=100-300&task=tid:11&search=wait");
  assert.equal(await pointAt(0.4, MAIN, 1), "100 ms from 0.1 s wait");
  await expectHueAt("#chart", 0.4, MAIN + ROW + 14, 318);
  await page.select("#show", "on");
  assert.equal(await pointAt(0.3, MAIN, 1), "");
  await open(script, "#chart=1");
  assert.equal(await pointAt(0.1, MAIN, 1), "700 ms from 0 s App.hot");
  await press("r");
  assert.equal(await pointAt(0.55, MAIN, 4), "150 ms from 0.45 s allocate");
});
