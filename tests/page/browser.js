// A headless browser, and made-up profiles to open in it. PAGE_BROWSER is "chromium", the default,
// or "firefox-esr". BUILD names the build directory, and files are written to the current one.

import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

const program = process.env.PAGE_BROWSER ?? "chromium";
export const isFirefox = program.startsWith("firefox");

// Neither browser may reach the network for services of its own.
export function launch() {
  const executablePath = execFileSync("which", [program], { encoding: "utf8" }).trim();
  if (isFirefox) {
    const extraPrefsFirefox = {
      "ui.prefersReducedMotion": 1,
      "gfx.canvas.accelerated": false,
      "fission.autostart": false,
      "dom.ipc.processPrelaunch.enabled": false,
      "network.dns.disabled": true,
      "dom.w3c_touch_events.enabled": 1,
    };
    return puppeteer.launch({ browser: "firefox", executablePath, extraPrefsFirefox });
  }
  const args = [
    "--disable-gpu",
    "--force-prefers-reduced-motion",
    "--host-resolver-rules=MAP * ~NOTFOUND",
  ];
  // Chromium refuses to start its sandbox as root.
  if (process.getuid() === 0) args.push("--no-sandbox");
  return puppeteer.launch({ executablePath, args, pipe: true });
}

/**
 * Writes one of example.c's profiles, and returns the file's name.
 * @param {string} name
 */
export function example(name, ending = "html") {
  execFileSync(`${process.env.BUILD}/objects/tests/page/example`, [name, `${name}.${ending}`]);
  return `${name}.${ending}`;
}

/** @param {string} file */
export function address(file, suffix = "") {
  return `${pathToFileURL(file)}${suffix}`;
}
