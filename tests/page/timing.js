// Times the page on 100,000 distinct stacks and on a stack 3,000 deep: the best of several tries,
// in milliseconds of the page's own main thread, so that other load on the machine counts little.

import { address, example, launch } from "./browser.js";

const TRIES = 3;
const browser = await launch();

async function measure(file, pattern, best) {
  const page = await browser.newPage({
    viewport: { width: 1400, height: 800 },
    reducedMotion: "reduce",
  });
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const busyTime = async () => {
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * metrics.find(({ name }) => name === "TaskDuration").value;
  };
  const steps = {
    open: () => page.goto(address(file)),
    zoom: () => page.mouse.click(300, 400),
    "zoom out": () => page.keyboard.press("Escape"),
    invert: () => page.keyboard.press("i"),
    search: () => page.fill("#search", pattern),
  };
  for (const [name, step] of Object.entries(steps)) {
    const start = await busyTime();
    await step();
    best[name] = Math.min(best[name] ?? Infinity, Math.round((await busyTime()) - start));
  }
  await page.close();
}

const results = { large: {}, deep: {} };
for (const [name, pattern] of [
  ["large", "function_12"],
  ["deep", "bottom"],
]) {
  const file = example(name);
  for (let i = 0; i < TRIES; i++) await measure(file, pattern, results[name]);
}
console.table(results);
await browser.close();
