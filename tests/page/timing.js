// Times the page on large profiles: the best of several tries, in milliseconds of CPU time on the
// page's main thread, so that other load on the machine counts little. Needs Chromium.

import { statSync } from "node:fs";
import { address, example, launch } from "./browser.js";

const TRIES = 3;
const browser = await launch();

const graphSteps = (page, file, pattern) => ({
  open: () => page.goto(address(file)),
  zoom: () => page.mouse.click(300, 400),
  "zoom out": () => page.keyboard.press("Escape"),
  invert: () => page.keyboard.press("i"),
  search: () =>
    page.$eval("#search", (input, value) => Object.assign(input, { value }).oninput(), pattern),
});

// A key redraws the chart at once, and again when the address has been brought up to date.
const chartSteps = (page, file) => ({
  open: () => page.goto(address(file, "#chart=1")),
  "zoom in": () => page.keyboard.press("="),
  pan: () => page.keyboard.press("ArrowRight"),
  point: () => page.mouse.move(300, 300),
  scroll: () => page.keyboard.press("ArrowDown"),
});

async function measure(makeSteps, file, pattern) {
  const best = { MiB: Number((statSync(file).size / 2 ** 20).toFixed(1)) };
  for (let i = 0; i < TRIES; i++) {
    const page = await browser.newPage();
    page.setDefaultTimeout(0);
    await page.setViewport({ width: 1400, height: 800 });
    const session = await page.createCDPSession();
    await session.send("Performance.enable", { timeDomain: "threadTicks" });
    const busyTime = async () => {
      await page.evaluate(
        () => new Promise((done) => requestAnimationFrame(() => setTimeout(done))),
      );
      const { metrics } = await session.send("Performance.getMetrics");
      return 1000 * metrics.find(({ name }) => name === "TaskDuration").value;
    };
    for (const [name, step] of Object.entries(makeSteps(page, file, pattern))) {
      await new Promise((done) => setTimeout(done, 250));
      const start = await busyTime();
      await step();
      best[name] = Math.min(best[name] ?? Infinity, Math.round((await busyTime()) - start));
    }
    await page.close();
  }
  return best;
}

const long = example("long");
console.table({
  "100,000 stacks": await measure(graphSteps, example("large"), "function_12"),
  "3,000 deep": await measure(graphSteps, example("deep"), "bottom"),
  "a million samples": await measure(graphSteps, long, "function_12"),
});
console.table({ "chart of a million samples": await measure(chartSteps, long) });
await browser.close();
