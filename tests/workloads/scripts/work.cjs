// Workloads whose answers are known: `work.cjs MODE NUMBER`.

const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");
const vm = require("node:vm");
const { Worker, workerData } = require("node:worker_threads");

const [mode, number] = workerData ?? process.argv.slice(2);
const deadline = Date.now() + 1000 * Number(number);
let sink = 0;

function spin(total, rounds) {
  for (let round = 0; round < rounds; round++) {
    total = (Math.imul(total, 31) + (total >>> 7) + round) & 0xfffffff;
  }
  return total;
}

function one(total) {
  return spin(total, 5000);
}

function three(total) {
  return spin(total, 15000);
}

function six(total) {
  return spin(total, 30000);
}

function parts(total) {
  return six(three(one(total)));
}

function split() {
  for (let round = 0; Date.now() < deadline; round++) {
    sink = parts(sink);
    if (round === 6000) {
      fs.writeSync(1, "ready\n");
    }
  }
}

function traceback(_, calls) {
  const describe = (call) =>
    [call.getFunctionName(), call.getFileName(), call.getLineNumber() ?? 0].join("\t");
  return `${calls.map(describe).join("\n")}\nready\n`;
}

const cell = new Int32Array(new SharedArrayBuffer(4));

function nap(round) {
  if (round === 0) {
    // On one line, so that the traceback has that of the wait.
    Atomics.wait(cell, 0, +!fs.writeSync(1, new Error().stack), deadline - Date.now());
  }
}

function relay(round) {
  ((own) => nap(own))(round);
}

function blocked() {
  Object.assign(Error, { prepareStackTrace: traceback, stackTraceLimit: 100 });
  [300_000].forEach(function countDown(rounds) {
    for (let round = rounds; round >= 0; round--) relay(round);
  });
}

function descend(depth) {
  if (depth > 1) {
    descend(depth - 1);
  } else {
    sink = spin(sink, 2_000_000);
  }
}

function deep() {
  while (Date.now() < deadline) {
    descend(2000);
  }
}

function callbacks() {
  const addon = { exports: (task) => task() };
  process.dlopen(addon, path.resolve("bridge.so"));
  function inner() {
    sink = spin(sink, 200_000);
  }
  function outer() {
    addon.exports(inner);
  }
  while (Date.now() < deadline) {
    addon.exports(outer);
  }
}

// The thread is named after the only function that runs.
function churn() {
  for (let made = 10_000; Date.now() < deadline; made++) {
    process.title = `${made}`;
    const source = `(function f${made}(total) {
      for (let round = 0; round < 100; round++) total = (total * 31 + round) & 0xffff;
      return total;
    })`;
    const own = vm.runInThisContext(source, { filename: `F${made}.js` });
    for (let round = 0; round < 20_000; round++) {
      sink = own(sink & 0xffff);
    }
    if (made % 4 === 0) {
      globalThis.gc?.();
    }
  }
}

function matches() {
  const text = "ab".repeat(2000);
  while (Date.now() < deadline) {
    sink += Number(/(a|b)*c/.test(text.slice(sink % 2)));
  }
}

function workers() {
  for (const own of ["split", "matches"]) {
    new Worker(__filename, { workerData: [own, number] });
  }
}

function product(item) {
  return { name: `item-${String((item * 7919) % 1000).padStart(5, "0")}`, price: spin(item, 200) };
}

function index() {
  const products = Array.from({ length: 400 }, (_, item) => product(item));
  products.sort((first, second) => first.price - second.price);
  return products.map(({ name, price }) => `<li>${name}: ${price}</li>`).join("");
}

function serve() {
  http.createServer((_, response) => response.end(index())).listen(Number(number), "127.0.0.1");
}

const modes = { split, blocked, deep, callbacks, churn, matches, workers, serve };
modes[mode]();
