// node browser.js PAGE [--phone] [--dark] STEP...: takes those steps in Chromium, and prints what the
// page shows before them and after each, a line of JSON for each. With --text it prints only the
// page's text. A console error or a request for anything fails it.

import { execSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const ROW = 18;

const [file, ...words] = process.argv.slice(2);
const steps = words.filter((word) => !word.startsWith("--"));
const isPhone = words.includes("--phone");
const address = pathToFileURL(file).href;
const executablePath = execSync("command -v chromium", { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
const page = await browser.newPage({
  viewport: isPhone ? { width: 390, height: 844 } : { width: 1200, height: 900 },
  hasTouch: isPhone,
  isMobile: isPhone,
  colorScheme: words.includes("--dark") ? "dark" : "light",
});
const faults = [];
page.on("console", (message) => faults.push(`console: ${message.text()}`));
page.on("pageerror", (error) => faults.push(`error: ${error}`));
page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
page.on("request", (it) => it.url().startsWith(address) || faults.push(`request: ${it.url()}`));

async function drawn() {
  await page.waitForSelector("#functions td");
  await page.waitForSelector("#time[hidden], #time[data-stalls]", { state: "attached" });
}

/** `share` is of the element's width, and `y` in pixels. */
async function pointOf(id, share, y) {
  await page.locator(id).scrollIntoViewIfNeeded();
  const box = await page.locator(id).boundingBox();
  return { x: box.x + box.width * Number(share), y: box.y + Number(y) };
}

async function moveTo(id, share, y) {
  const point = await pointOf(id, share, y);
  await page.mouse.move(point.x, point.y);
}

/** Each finger goes from one share of the element's width to another. */
async function touch(id, y, ...fingers) {
  const session = await page.context().newCDPSession(page);
  for (const part of [0, 0.25, 0.5, 0.75, 1]) {
    const points = fingers.map(([from, to]) => pointOf(id, from * (1 - part) + to * part, y));
    const type = part === 0 ? "touchStart" : "touchMove";
    await session.send("Input.dispatchTouchEvent", {
      type,
      touchPoints: await Promise.all(points),
    });
  }
  await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
}

const actions = {
  hover: (share, row) => moveTo("#boxes", share, (Number(row) + 0.5) * ROW),
  point: moveTo,
  zoom: async (share, row) => {
    await actions.hover(share, row);
    await page.mouse.down();
    await page.mouse.up();
  },
  drag: async (from, to, id = "#timeline", y = 30) => {
    if (isPhone) {
      return touch(id, y, [from, to]);
    }
    await moveTo(id, from, y);
    await page.mouse.down();
    await moveTo(id, to, y);
    await page.mouse.up();
  },
  pinch: () => touch("#timeline", 30, [0.4, 0.1], [0.6, 0.9]),
  tap: async (id, share, y) => {
    const point = await pointOf(id, share, y);
    await page.touchscreen.tap(point.x, point.y);
  },
  keys: async (...keys) => {
    for (const key of keys) {
      await page.keyboard.press(key);
    }
  },
  focus: (selector) => page.focus(selector),
  // The time in sight goes into the fragment once it has come to rest.
  rest: () => page.waitForFunction(() => location.hash.includes("window=")),
  search: (text) => page.fill("#search", text ?? ""),
  type: (text) => page.locator("#search").pressSequentially(text),
  click: (...selector) => page.click(selector.join(" ")),
  choose: (selector, ...value) =>
    page.focus(selector).then(() => page.selectOption(selector, value.join(" "))),
  scroll: () => page.evaluate(() => document.querySelector("main section").scrollTo(0, 500)),
  back: () =>
    page.evaluate(
      () =>
        new Promise((done) => {
          addEventListener("hashchange", () => done());
          history.back();
        }),
    ),
  go: (fragment) => page.goto(address + fragment).then(actions.reload),
  reload: () => page.reload().then(drawn),
  picture: (path) => page.screenshot({ path, fullPage: true }),
};

function look(rowHeight) {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const text = (id) => document.getElementById(id).textContent;
  const cells = (table) =>
    [...(table?.tBodies[0].rows ?? [])].map((row) => [...row.cells].map((it) => it.textContent));
  const [functions, callers, callees, ...more] = all("table");
  const [boxes, bars] = ["boxes", "bars"].map((id) => document.getElementById(id));
  const pixel = (x, y) => [...boxes.getContext("2d").getImageData(x, y, 1, 1).data].slice(0, 3);
  const runningIn = (x) => {
    const { data } = bars.getContext("2d").getImageData(x, 18, 1, 17);
    const isOrange = (at) =>
      at % 4 === 0 && data[at] > 200 && data[at + 1] > 120 && data[at + 2] < 120;
    return [...data.keys()].filter(isOrange).length;
  };
  const shown = (selector) => all(selector).filter((it) => it.offsetParent !== null);
  const cramped = [
    ...shown("td.figure").filter((it) => it.scrollWidth > it.clientWidth),
    ...shown("td.name").filter((it) => it.clientWidth < 100),
    ...shown("nav > *, .bar > *, section, table").filter(
      (it) => it.getBoundingClientRect().right > outerWidth + 1,
    ),
  ];
  return {
    title: document.title,
    fragment: location.hash,
    whole: text("whole"),
    asleep: text("asleep"),
    matched: text("matched"),
    detail: text("detail"),
    functions: cells(functions),
    chosen: document.querySelector("#relatives h2").textContent,
    callers: cells(callers),
    callees: cells(callees),
    more: more.flatMap(cells),
    // Of each row of boxes, at its left and its right end.
    colours: Array.from({ length: boxes.height / rowHeight }, (_, row) =>
      [2, boxes.width - 30].map((x) => pixel(x, row * rowHeight + 1)),
    ),
    findings: all("button.finding").map((it) => it.textContent),
    tracks: all(".track > :nth-child(2)").map((it) => it.textContent),
    bars: Array.from({ length: bars.clientWidth }, (_, x) => runningIn(x)),
    focus: document.activeElement.closest("[id]")?.id ?? "",
    scrolled: functions.parentElement.scrollTop,
    cramped: cramped.map((it) => it.outerHTML.slice(0, 80)),
  };
}

await page.goto(address);
if (words.includes("--text")) {
  console.log(await page.innerText("body"));
} else {
  await drawn();
  console.log(JSON.stringify(await page.evaluate(`(${look})(${ROW})`)));
}
for (const step of steps) {
  const [name, ...words] = step.split(" ");
  await actions[name](...words);
  console.log(JSON.stringify(await page.evaluate(`(${look})(${ROW})`)));
}
await browser.close();
console.error(faults.filter((fault) => !fault.includes("willReadFrequently")).join("\n"));
