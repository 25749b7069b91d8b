// node draw.js PAGE: prints the milliseconds from asking Chromium for a page until it has drawn it,
// and the most from the end of a drag until it has drawn the answer.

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
await page.waitForSelector("#time[data-stalls]");
await page.evaluate(() => {
  window.answers = [];
  // The second frame starts when the first has been painted.
  const time = ({ timeStamp }) =>
    requestAnimationFrame(() =>
      requestAnimationFrame(() => answers.push(performance.now() - timeStamp)),
    );
  addEventListener("pointerup", time, true);
});
const drags = [
  ["#timeline", 0.05, 0.95],
  ["#timeline", 0.4, 0.5],
  ["#bars", 0.1, 0.9],
  ["#bars", 0.7, 0.72],
  ["#bars", 0.02, 0.98],
];
for (const [index, [id, from, to]] of drags.entries()) {
  const { x, y, width } = await page.locator(id).boundingBox();
  await page.mouse.move(x + width * from, y + 28);
  await page.mouse.down();
  await page.mouse.move(x + width * to, y + 28, { steps: 5 });
  await page.mouse.up();
  await page.waitForFunction((count) => answers.length > count, index);
}
console.log(await page.evaluate(() => Math.max(...answers)));
await browser.close();
