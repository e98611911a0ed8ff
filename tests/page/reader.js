// What a reader does with the page, and sees on it. Importing this opens a browser for the tests.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { statSync, writeFileSync } from "node:fs";
import { after, afterEach } from "node:test";
import { address, example, launch } from "./browser.js";

export const ROW = 18;
export const WINDOW = { width: 1300, height: 700 };
export const service = example("service");
export const script = example("script");

const browser = await launch();
export const page = await browser.newPage();
await page.setViewport(WINDOW);
let faults = [];
let visits = 0;
let openVersion;
page.on("pageerror", (error) => faults.push(error.stack));
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
page.on("request", (sent) => /^(file|data|blob):/.test(sent.url()) || faults.push(sent.url()));
afterEach(() => {
  const seen = faults;
  faults = [];
  assert.deepEqual(seen, []);
});
after(() => browser.close());

export const flamewalk = (...words) => execFileSync("flamewalk", words, { encoding: "utf8" });

/** Makes a page from folded lines, and returns the file's name. */
export function pageOf(lines) {
  writeFileSync("lines.folded", `${lines.join("\n")}\n`);
  flamewalk("flame", "-q", "lines.folded", "-o", "lines.html");
  return "lines.html";
}

/** Waits until a search has its answer. */
export const settled = () =>
  page.waitForFunction(() => !document.querySelector("[aria-busy=true]"), { polling: 10 });

function followLink(hash) {
  history.pushState(null, "", hash || "#");
  dispatchEvent(new PopStateEvent("popstate"));
  document.querySelector("#scroller:not([hidden]), #chart-scroller:not([hidden])").focus();
}

// Loading takes most of a test's time, so a page that is open already is only sent to the new view.
export async function open(file, hash = "") {
  const version = `${file} ${statSync(file).mtimeMs}`;
  await page.mouse.move(0, 0);
  if (version === openVersion) await page.evaluate(followLink, hash);
  else await page.goto(address(file, `?${visits++}${hash}`));
  openVersion = version;
  if (hash.includes("search=")) await settled();
}

export const text = (selector) => page.$eval(selector, (found) => found.textContent);
export const shownText = (selector) => page.$eval(selector, (found) => found.innerText);
export const texts = (selector) =>
  page.$$eval(selector, (all) => all.map((each) => each.innerText));
export const fragment = () => page.evaluate(() => location.hash);
export const bounds = (selector) =>
  page.$eval(selector, (found) => found.getBoundingClientRect().toJSON());
export const isShown = async (selector) => (await bounds(selector)).height > 0;

export const back = () =>
  page.evaluate(
    () =>
      new Promise((done) => {
        addEventListener("popstate", () => done(), { once: true });
        history.back();
      }),
  );

/** A key may have modifiers: "Shift+Enter". */
export async function press(...keys) {
  for (const key of keys) {
    const [name, ...modifiers] = key.split(/\+(?=.)/).reverse();
    for (const modifier of modifiers) await page.keyboard.down(modifier);
    await page.keyboard.press(name);
    for (const modifier of modifiers) await page.keyboard.up(modifier);
  }
}

/** Puts text in the search box as a paste does, and returns the figure beside it. */
export async function search(pattern) {
  const paste = (input, value) => {
    input.focus();
    input.value = value;
    input.dispatchEvent(new Event("input"));
  };
  await page.$eval("#search", paste, pattern);
  await settled();
  return text("#matched");
}

/** The pixel in a row of the graph, `across` of the way along it. */
export async function spot(across, row) {
  const { x, y, width } = await bounds("#graph");
  return [Math.round(x + across * width), Math.round(y + (row + 0.5) * ROW)];
}

/** Points at the graph, and returns the status line. */
export async function point(across, row) {
  await page.mouse.move(...(await spot(across, row)));
  return text("#status");
}

export const click = async (across, row) => page.mouse.click(...(await spot(across, row)));

/** Checks the hue that is drawn at a point of a canvas, in degrees. */
export async function expectHueAt(selector, across, y, expected) {
  const read = (canvas, part, top) => {
    const { data } = canvas.getContext("2d").getImageData(part * canvas.width, top, 1, 1);
    const [red, green, blue] = data;
    const angle = Math.atan2(Math.sqrt(3) * (green - blue), 2 * red - green - blue);
    return ((angle * 180) / Math.PI + 360) % 360;
  };
  const hue = await page.$eval(selector, read, across, y);
  assert.ok(Math.abs(hue - expected) < 12, `the hue is ${hue}, not about ${expected}`);
}

export const expectHue = (across, row, hue) => expectHueAt("#graph", across, row * ROW + 16, hue);

/** The table's figures, by function. */
export async function table() {
  const read = (rows) =>
    rows.map(({ cells: [name, ...figures] }) => [
      name.title,
      figures.map((cell) => cell.textContent).join(" "),
    ]);
  return new Map(await page.$$eval("#rows tr", read));
}
