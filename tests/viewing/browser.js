// node browser.js PAGE STEP...: takes those steps in Chromium, and prints what the page shows before
// them and after each, a line of JSON for each. A console error or a request for anything fails it.

import { execSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const ROW = 18;

const [file, ...steps] = process.argv.slice(2);
const address = pathToFileURL(file).href;
const executablePath = execSync("command -v chromium", { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
const page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
const faults = [];
page.on("console", (message) => faults.push(`console: ${message.text()}`));
page.on("pageerror", (error) => faults.push(`error: ${error}`));
page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
page.on("request", (it) => it.url().startsWith(address) || faults.push(`request: ${it.url()}`));

const drawn = () => page.waitForSelector("#functions td");

/** `share` is of the element's width, and `y` in pixels. */
async function moveTo(id, share, y) {
  const box = await page.locator(id).boundingBox();
  await page.mouse.move(box.x + box.width * share, box.y + y);
}

const actions = {
  hover: (share, row) => moveTo("#boxes", Number(share), (Number(row) + 0.5) * ROW),
  zoom: async (share, row) => {
    await actions.hover(share, row);
    await page.mouse.down();
    await page.mouse.up();
  },
  drag: async (from, to) => {
    await moveTo("#timeline", Number(from), 30);
    await page.mouse.down();
    await moveTo("#timeline", Number(to), 30);
    await page.mouse.up();
  },
  search: (text) => page.fill("#search", text ?? ""),
  click: (selector) => page.click(selector),
  choose: (selector, value) => page.selectOption(selector, value),
  reload: () => page.reload().then(drawn),
};

function look(rowHeight) {
  const text = (id) => document.getElementById(id).textContent;
  const cells = (table) =>
    [...(table?.tBodies[0].rows ?? [])].map((row) => [...row.cells].map((it) => it.textContent));
  const [functions, callers, callees] = document.querySelectorAll("table");
  const boxes = document.getElementById("boxes");
  const pixel = (x, y) => [...boxes.getContext("2d").getImageData(x, y, 1, 1).data].slice(0, 3);
  return {
    title: document.title,
    fragment: location.hash,
    whole: text("whole"),
    matched: text("matched"),
    detail: text("detail"),
    functions: cells(functions),
    callers: cells(callers),
    callees: cells(callees),
    // Of each row of boxes, at its left and its right end.
    colours: Array.from({ length: boxes.height / rowHeight }, (_, row) =>
      [2, boxes.width - 30].map((x) => pixel(x, row * rowHeight + 1)),
    ),
  };
}

await page.goto(address).then(drawn);
console.log(JSON.stringify(await page.evaluate(`(${look})(${ROW})`)));
for (const step of steps) {
  const [name, ...words] = step.split(" ");
  await actions[name](...words);
  console.log(JSON.stringify(await page.evaluate(`(${look})(${ROW})`)));
}
await browser.close();
console.error(faults.filter((fault) => !fault.includes("willReadFrequently")).join("\n"));
