// Headless Chromium, and made-up profiles to open in it. BUILD names the build directory, and files
// are written to the current one.

import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export function launch() {
  return chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    // Chromium refuses to start its sandbox as root.
    chromiumSandbox: process.getuid() !== 0,
    args: [
      "--disable-background-networking",
      "--disable-gpu",
      "--host-resolver-rules=MAP * ~NOTFOUND",
    ],
  });
}

/** Writes one of example.c's profiles, and returns the file's name. */
export function example(name, ending = "html") {
  execFileSync(`${process.env.BUILD}/objects/tests/page/example`, [name, `${name}.${ending}`]);
  return `${name}.${ending}`;
}

export function address(file, suffix = "") {
  return `${pathToFileURL(file)}${suffix}`;
}
