// node draw.js PAGE: prints the milliseconds from asking Chromium for a page until it has drawn it.

import { execSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const executablePath = execSync("command -v chromium", { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
await page.addInitScript(() => {
  window.drawn = new Promise((resolve) => {
    const look = () => {
      if (document.querySelector("#functions td")) {
        // The frame that holds it has been painted when the next one starts.
        requestAnimationFrame(() => resolve(performance.now()));
      } else {
        requestAnimationFrame(look);
      }
    };
    look();
  });
});
// The browser's own start is not the page's time.
await setTimeout(1000);
await page.goto(pathToFileURL(process.argv[2]).href);
console.log(await page.evaluate(() => window.drawn));
await browser.close();
