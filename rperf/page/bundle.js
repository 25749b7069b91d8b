"use strict";
(() => {
  // rperf/page/src/data.ts
  function decode(text) {
    const letters = atob(text);
    const bytes = new Uint8Array(letters.length);
    for (let index = 0; index < bytes.length; index++) {
      bytes[index] = letters.charCodeAt(index);
    }
    return new Response(
      new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))
    ).json();
  }
  function isSymbol(label) {
    return label.kind === "user" || label.kind === "kernel";
  }

  // rperf/page/src/colours.ts
  var TEXT = "#1d2129";
  var MATCH = "hsl(295 85% 76%)";
  var NEUTRAL = "hsl(220 12% 84%)";
  var HUES = { user: 34, kernel: 4, inlined: 96, "off-CPU": 208 };
  var LANGUAGE_HUES = [165, 262, 58, 325, 186, 135];
  function fill(scene, box) {
    const label = scene.tree.labels[box.label];
    if (scene.isMatch[box.label]) {
      return MATCH;
    }
    if (box.sides) {
      return byChange(...box.sides, scene.series.period);
    }
    if (!isSymbol(label) && label.kind !== "inlined") {
      return NEUTRAL;
    }
    const shade = (Math.imul(box.label + 1, 2654435761) >>> 0) / 2 ** 32;
    if (label.language !== void 0 && !box.waits) {
      return shaded(hueOf(scene.tree, label.language), shade, 0);
    }
    const darker = box.waits && label.kind === "kernel" ? 9 : 0;
    return shaded(HUES[box.waits ? "off-CPU" : label.kind], shade, darker);
  }
  function legend({ data, tree }) {
    if (data.isDiff) {
      return [
        ["grew", byChange(1, 2, 0)],
        ["the same", NEUTRAL],
        ["shrank", byChange(2, 1, 0)]
      ];
    }
    const has = (name) => name === "off-CPU" ? tree.waits.includes(1) : tree.labels.some(({ kind }) => kind === name);
    const kinds = Object.entries(HUES).filter(([name]) => has(name));
    const scripts = languages(tree).map((name) => [name, hueOf(tree, name)]);
    return [...scripts, ...kinds].map(([name, hue]) => [name, shaded(hue, 0.5, 0)]);
  }
  var knownLanguages = /* @__PURE__ */ new WeakMap();
  function languages(tree) {
    const known = knownLanguages.get(tree) ?? [...new Set(tree.labels.flatMap((it) => it.language ?? []))].sort();
    knownLanguages.set(tree, known);
    return known;
  }
  function hueOf(tree, language) {
    return LANGUAGE_HUES[languages(tree).indexOf(language) % LANGUAGE_HUES.length];
  }
  function shaded(hue, shade, darker) {
    const saturation = hue === HUES.inlined ? 45 : 85;
    return `hsl(${hue - 5 + 12 * shade} ${saturation}% ${78 - 9 * shade - darker}%)`;
  }
  function byChange(before, after, period) {
    const noise = 2 * Math.sqrt((before + after) * period);
    const beyond = Math.sign(after - before) * Math.max(Math.abs(after - before) - noise, 0);
    const change = beyond / Math.max(before, after, 1);
    const colour = change > 0 ? "hsl(4 95% 66%)" : "hsl(214 95% 66%)";
    return `color-mix(in srgb, ${colour} ${Math.min(200 * Math.abs(change), 100)}%, ${NEUTRAL})`;
  }

  // rperf/page/src/dom.ts
  function byId(id, type) {
    const found = document.getElementById(id);
    if (!(found instanceof type)) {
      throw new Error(`the page has no ${id}`);
    }
    return found;
  }
  function make(tag, className, ...children) {
    const element = document.createElement(tag);
    element.className = className;
    element.append(...children);
    return element;
  }
  function activate(element, act) {
    element.tabIndex = 0;
    element.onclick = act;
    element.onkeydown = (event) => {
      if (event.key === "Enter") {
        act();
      }
    };
    return element;
  }
  function prepare(canvas, width, height) {
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const context = canvas.getContext("2d");
    if (context === null) {
      throw new Error("the browser cannot draw");
    }
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    return context;
  }
  function themed(name) {
    return getComputedStyle(document.body).getPropertyValue(`--${name}`);
  }

  // rperf/page/src/figures.ts
  function percent(part, whole2) {
    return `${(100 * part / Math.max(whole2, 1)).toFixed(2)}%`;
  }
  function amount(weight, unit) {
    if (unit === "bytes" && weight >= 1e3) {
      return weight < 999950 ? `${(weight / 1e3).toFixed(1)} kB` : weight < 99995e4 ? `${(weight / 1e6).toFixed(1)} MB` : `${(weight / 1e9).toFixed(2)} GB`;
    }
    if (unit !== "nanoseconds") {
      return `${count(weight)} ${unit}`;
    }
    if (weight > 0 && weight < 999500) {
      return `${(weight / 1e3).toFixed(0)} \xB5s`;
    }
    return weight < 9995e5 ? `${(weight / 1e6).toFixed(0)} ms` : `${(weight / 1e9).toFixed(2)} s`;
  }
  function count(number) {
    return Math.round(number).toLocaleString("en-US");
  }
  function difference(before, after, unit) {
    return `${after < before ? "\u2212" : "+"}${amount(Math.abs(after - before), unit)}`;
  }
  function growth(before, after) {
    if (before === 0) {
      return after === 0 ? "" : "new";
    }
    return `${after < before ? "\u2212" : "+"}${(100 * Math.abs(after - before) / before).toFixed(1)}%`;
  }

  // rperf/page/src/view.ts
  function parse(fragment) {
    const fields = new URLSearchParams(fragment.slice(1));
    const numbers = (name, separator) => (fields.get(name) ?? "").split(separator).filter(Boolean).map(Number).filter(Number.isFinite);
    const [from, to] = numbers("time", "-");
    return {
      series: numbers("series", " ")[0],
      pid: numbers("pid", " ")[0],
      tid: numbers("tid", " ")[0],
      time: from < to ? [from, to] : void 0,
      search: fields.get("search") ?? "",
      isInverted: fields.has("inverted"),
      zoom: numbers("zoom", "."),
      focus: numbers("focus", " ")[0],
      sort: fields.get("sort") ?? void 0
    };
  }
  function format(view) {
    const fields = {
      series: view.series,
      pid: view.pid,
      tid: view.tid,
      time: view.time?.map((seconds) => Number(seconds.toFixed(4))).join("-"),
      search: view.search,
      inverted: view.isInverted ? 1 : void 0,
      zoom: view.zoom.join("."),
      focus: view.focus,
      sort: view.sort
    };
    const given = Object.entries(fields).map(([name, value]) => [name, String(value ?? "")]).filter(([, value]) => value !== "");
    return `#${new URLSearchParams(given)}`;
  }

  // rperf/page/src/controls.ts
  var MOST_TASKS = 500;
  function listen(change) {
    const search = byId("search", HTMLInputElement);
    const invert = byId("invert", HTMLInputElement);
    const onChoice = (id, act) => {
      const list = byId(id, HTMLSelectElement);
      list.onchange = () => act(list.value === "" ? void 0 : Number(list.value));
    };
    onChoice("series", (series) => change({ series }));
    onChoice("process", (pid) => change({ pid, tid: void 0 }));
    onChoice("thread", (tid) => change({ tid }));
    search.oninput = () => change({ search: search.value }, false);
    invert.onchange = () => change({ isInverted: invert.checked, zoom: [] });
    byId("reset", HTMLElement).onclick = () => change(parse(""));
    document.onkeydown = (event) => {
      if (event.key === "/" && event.target !== search) {
        event.preventDefault();
        search.select();
      } else if (event.key === "Escape" && (event.target !== search || search.value === "")) {
        change({ zoom: [] });
      }
    };
  }
  function showControls(scene) {
    const { data, view, series, weights, isMatch } = scene;
    showHeader(scene);
    const names = data.isDiff ? ["Widths of the old", "Widths of the new"] : data.series.map(({ name }) => name);
    offer("series", [...names.entries()], data.series.indexOf(series), 2);
    const ofProcess = (thread) => (view.pid ?? thread.pid) === thread.pid;
    const processes = tasks(scene, ({ pid, process }) => [pid, process]);
    const threads = tasks(
      scene,
      (it) => ofProcess(it) ? [it.tid, it.name] : []
    );
    offer("process", [["", "All processes"], ...processes], view.pid, 3);
    offer("thread", [["", "All threads"], ...threads], view.tid, 3);
    byId("search", HTMLInputElement).value = view.search;
    byId("invert", HTMLInputElement).checked = view.isInverted;
    byId("matched", HTMLElement).textContent = view.search === "" ? "" : `${percent(weights.matching(isMatch), weights.whole)} matched`;
    byId("whole", HTMLElement).textContent = whole(scene);
    byId("legend", HTMLElement).replaceChildren(
      ...legend(scene).flatMap(([name, colour]) => {
        const swatch = make("i", "");
        swatch.style.background = colour;
        return [swatch, name];
      })
    );
  }
  function showHeader({ data, series }) {
    const facts = data.isDiff ? data.facts : series.facts;
    const event = facts.find(({ label }) => label === "Event");
    const title = event?.text ?? `The change in ${series.name}`;
    document.title = `${title} \xB7 rperf`;
    byId("title", HTMLElement).textContent = title;
    const line = ({ label, text, isAlarming }) => make("div", "", make("dt", "", label), make("dd", isAlarming ? "alarming" : "", text));
    const others = facts.filter((fact) => fact !== event && fact.label !== "100% is");
    byId("facts", HTMLElement).replaceChildren(...others.map(line));
  }
  function whole({ view, series, weights, sides }) {
    if (sides) {
      const [before, after] = [sides[0].whole, sides[1].whole];
      const total = `${amount(before, series.unit)} \u2192 ${amount(after, series.unit)}`;
      return `In all ${total} (${growth(before, after)}); ~ marks a change within noise`;
    }
    if (weights.whole === weights.all) {
      return `100% is ${series.facts.find(({ label }) => label === "100% is")?.text}`;
    }
    const time = view.time ? `, from ${view.time[0].toFixed(3)} s to ${view.time[1].toFixed(3)} s` : "";
    const share = `${percent(weights.whole, weights.all)} of the profile`;
    return `100% is ${amount(weights.whole, series.unit)}${time}: ${share}`;
  }
  function tasks({ data, weights }, identify) {
    const sums = /* @__PURE__ */ new Map();
    for (const [index, thread] of data.threads.entries()) {
      const [[id, name], weight] = [identify(thread), weights.byThread[index]];
      if (id !== void 0 && name !== void 0) {
        const sum = sums.get(id) ?? { name, weight: 0, most: 0 };
        [sum.name, sum.most] = weight > sum.most ? [name, weight] : [sum.name, sum.most];
        sums.set(id, { ...sum, weight: sum.weight + weight });
      }
    }
    const all = weights.byThread.reduce((sum, weight) => sum + weight, 0);
    return [...sums].sort(([, a], [, b]) => b.weight - a.weight).slice(0, MOST_TASKS).map(([id, { name, weight }]) => [id, `${name} ${id} (${percent(weight, all)})`]);
  }
  function offer(id, entries, chosen, fewest) {
    const list = byId(id, HTMLSelectElement);
    list.replaceChildren(...entries.map(([value, text]) => new Option(text, String(value))));
    list.value = String(chosen ?? "");
    list.hidden = entries.length < fewest && (id === "series" || chosen === void 0);
  }

  // rperf/page/src/tree.ts
  var NONE = -1;
  var Tree = class {
    labels;
    size;
    label;
    parent;
    /** The first node that is no descendant. */
    end;
    /** The node itself, or else the nearest above it, that is a symbol. */
    symbol;
    /** One if the thread was off its CPU. */
    waits;
    constructor(data) {
      this.labels = data.labels;
      this.size = data.nodeLabels.length;
      this.label = Int32Array.from(data.nodeLabels);
      this.parent = new Int32Array(this.size).fill(NONE);
      this.end = new Int32Array(this.size).fill(this.size);
      this.symbol = new Int32Array(this.size).fill(NONE);
      this.waits = new Uint8Array(this.size);
      for (let node = 1; node < this.size; node++) {
        let parent = node - 1;
        for (let rise = data.nodeRises[node]; rise > 0; rise--) {
          this.end[parent] = node;
          parent = this.parent[parent];
        }
        const label = this.labels[this.label[node]];
        this.parent[node] = parent;
        this.symbol[node] = isSymbol(label) ? node : this.symbol[parent];
        this.waits[node] = label.kind === "state" ? Number(label.name !== "running") : this.waits[parent];
      }
    }
    /** Each node's weight with those of its descendants. */
    totals(own) {
      const totals = own.slice();
      for (let node = this.size - 1; node > 0; node--) {
        totals[this.parent[node]] += totals[node];
      }
      return totals;
    }
    /** For each label, the weight of the stacks in which `key` gives it. A stack counts once. */
    sumOnce(totals, key) {
      const sums = new Float64Array(this.labels.length);
      const countedUntil = new Int32Array(this.labels.length);
      for (let node = 0; node < this.size; node = totals[node] > 0 ? node + 1 : this.end[node]) {
        const label = key(node);
        if (label !== NONE && node >= countedUntil[label]) {
          sums[label] += totals[node];
          countedUntil[label] = this.end[node];
        }
      }
      return sums;
    }
    /** The label of the symbol that calls a symbol's node. */
    caller(node) {
      const caller = this.symbol[node] === node ? this.symbol[this.parent[node]] : NONE;
      return caller === NONE ? NONE : this.label[caller];
    }
  };

  // rperf/page/src/boxes.ts
  function root(scene) {
    if (!scene.view.isInverted) {
      return downwards(scene, 0);
    }
    const leaves = [];
    for (let node = 0; node < scene.tree.size; node++) {
      if (scene.weights.own[node] > 0 || scene.sides?.some((side) => side.own[node] > 0)) {
        leaves.push(node);
      }
    }
    return upwards(scene, scene.tree.label[0], leaves, leaves);
  }
  function downwards(scene, node) {
    const { tree, weights, sides } = scene;
    return {
      label: tree.label[node],
      weight: weights.total[node],
      waits: tree.waits[node] === 1,
      sides: sides && [sides[0].total[node], sides[1].total[node]],
      children: once(() => {
        const children = [];
        for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
          children.push(downwards(scene, child));
        }
        return children;
      })
    };
  }
  function upwards(scene, label, leaves, next) {
    const { tree, weights, sides } = scene;
    const sum = (of) => leaves.reduce((sum2, leaf) => sum2 + of[leaf], 0);
    const weight = sum(weights.own);
    const waiting = leaves.reduce((sum2, at) => sum2 + tree.waits[at] * weights.own[at], 0);
    return {
      label,
      weight,
      waits: waiting > weight / 2,
      sides: sides && [sum(sides[0].own), sum(sides[1].own)],
      children: once(() => {
        const groups = /* @__PURE__ */ new Map();
        for (const [index, node] of next.entries()) {
          if (tree.parent[node] !== NONE) {
            const group = groups.get(tree.label[node]) ?? [[], []];
            groups.set(tree.label[node], group);
            group[0].push(leaves[index]);
            group[1].push(tree.parent[node]);
          }
        }
        const children = [...groups].map(([label2, group]) => upwards(scene, label2, ...group));
        return children.sort((a, b) => b.weight - a.weight || a.label - b.label);
      })
    };
  }
  function once(work) {
    let result;
    return () => {
      result ??= work();
      return result;
    };
  }

  // rperf/page/src/flame.ts
  var ROW = 18;
  var NARROWEST = 0.5;
  var NARROWEST_NAMED = 32;
  var Flame = class {
    frame = byId("flame", HTMLElement);
    canvas = byId("boxes", HTMLCanvasElement);
    detail = byId("detail", HTMLElement);
    rows = [];
    scene;
    top;
    constructor(change) {
      this.frame.onscroll = () => {
        this.draw();
        this.describe(void 0);
      };
      this.canvas.onmousemove = (event) => this.describe(this.at(event));
      this.canvas.onmouseleave = () => this.describe(void 0);
      this.canvas.onclick = (event) => {
        const placed = this.at(event);
        if (placed && this.scene) {
          const label = placed.box.label;
          const focus = isSymbol(this.scene.tree.labels[label]) ? label : this.scene.view.focus;
          change({ zoom: pathTo(placed), focus });
        }
      };
    }
    show(scene) {
      const isTurned = scene.view.isInverted !== this.scene?.view.isInverted;
      if (this.top === void 0 || isTurned || scene.weights !== this.scene?.weights) {
        this.top = root(scene);
      }
      this.scene = scene;
      const zoomed = this.layOut(this.top, scene.view.zoom);
      byId("height", HTMLElement).style.height = `${this.rows.length * ROW}px`;
      const below = zoomed * ROW - this.frame.scrollTop;
      if (isTurned || below < 0 || below > this.frame.clientHeight - 4 * ROW) {
        this.frame.scrollTop = (zoomed - 3) * ROW;
      }
      this.describe(void 0);
      this.draw();
    }
    /** Gives the row of the box that is zoomed into. */
    layOut(top, zoom) {
      let zoomed = { box: top, left: 0, width: this.frame.clientWidth };
      this.rows = [[zoomed]];
      for (const label of zoom) {
        const box = zoomed.box.children().find((child) => child.label === label);
        if (!box?.weight) {
          break;
        }
        zoomed = { ...zoomed, box, parent: zoomed };
        this.rows.push([zoomed]);
      }
      const [row, scale] = [this.rows.length - 1, zoomed.width / zoomed.box.weight];
      for (let above = [zoomed]; above.length > 0; this.rows.push(above)) {
        above = above.flatMap((parent) => {
          let left = parent.left;
          const children = parent.box.children().map((box) => {
            left += box.weight * scale;
            return { box, left: left - box.weight * scale, width: box.weight * scale, parent };
          });
          return children.filter(({ width }) => width >= NARROWEST);
        });
      }
      return row;
    }
    draw() {
      const { clientWidth, clientHeight, scrollTop } = this.frame;
      const height = Math.min(clientHeight, this.rows.length * ROW);
      const context = prepare(this.canvas, clientWidth, height);
      [this.canvas.style.width, this.canvas.style.height] = [`${clientWidth}px`, `${height}px`];
      const [first, last] = [Math.floor(scrollTop / ROW), Math.ceil((scrollTop + height) / ROW)];
      for (let row = first; this.scene && row < last; row++) {
        for (const { box, left, width } of this.rows[row] ?? []) {
          const y = row * ROW - scrollTop;
          context.globalAlpha = row < this.scene.view.zoom.length ? 0.6 : 1;
          context.fillStyle = fill(this.scene, box);
          const [start2, end] = [onPixel(left), onPixel(left + width)];
          context.fillRect(start2, y, end - start2 - (width > 4 ? 1 : 0), ROW - 1);
          if (width >= NARROWEST_NAMED) {
            const name = fitted(context, this.scene.tree.labels[box.label].name, width - 8);
            [context.globalAlpha, context.fillStyle] = [1, TEXT];
            context.fillText(name, left + 4, y + ROW / 2);
          }
        }
      }
    }
    at({ offsetX, offsetY }) {
      const row = this.rows[Math.floor((offsetY + this.frame.scrollTop) / ROW)];
      return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width);
    }
    describe(placed) {
      this.canvas.style.cursor = placed ? "pointer" : "";
      this.detail.className = placed ? "" : "faint";
      if (!placed || !this.scene) {
        const order = this.scene?.view.isInverted ? "what calls it" : "what it calls";
        const { clientHeight, scrollTop } = this.frame;
        const hidden = this.rows.length - 1 - Math.floor((scrollTop + clientHeight) / ROW);
        const more = hidden > 0 ? ` Scroll down for more rows (${hidden}).` : "";
        this.detail.textContent = `Below each box is ${order}. Click one to zoom; Esc zooms out.${more}`;
        return;
      }
      const { tree, weights, series } = this.scene;
      const { label, weight, sides } = placed.box;
      const { name, module, kind } = tree.labels[label];
      const figures = sides ? [
        `${amount(sides[0], series.unit)} \u2192 ${amount(sides[1], series.unit)}`,
        `${difference(...sides, series.unit)} (${growth(...sides)})`
      ] : [percent(weight, weights.whole), amount(weight, series.unit)];
      const place = [kind === "inlined" ? `${name} (inlined)` : name, module];
      this.detail.textContent = [...figures, ...place].filter(Boolean).join(" \xB7 ");
    }
  };
  function onPixel(x) {
    return Math.round(x * devicePixelRatio) / devicePixelRatio;
  }
  function pathTo(placed) {
    const path = [];
    for (let at = placed; at.parent; at = at.parent) {
      path.push(at.box.label);
    }
    return path.reverse();
  }
  function fitted(context, name, width) {
    let text = name.slice(0, width / 2);
    for (let taken = context.measureText(text).width; taken > width && text.length > 1; ) {
      text = `${text.slice(0, Math.max(text.length * width / taken - 2, 0))}\u2026`;
      taken = context.measureText(text).width;
    }
    return text;
  }

  // rperf/page/src/search.ts
  function matches(labels, text) {
    const isCased = text !== text.toLowerCase();
    let pattern;
    try {
      pattern = new RegExp(text, isCased ? "" : "i");
    } catch {
    }
    return labels.map(
      (label) => text !== "" && (isSymbol(label) || label.kind === "inlined") && ((isCased ? label.name : label.name.toLowerCase()).includes(text) || pattern?.test(label.name) === true)
    );
  }

  // rperf/page/src/table.ts
  var MOST_ROWS = 300;
  function showFunctions(scene, change) {
    const { tree, view, weights, sides, isMatch } = scene;
    const figures = sides ? ofDiff(scene, sides) : ofProfile(scene);
    const columns = [...figures, ...ofNames(scene, "Function")];
    const isTurned = view.sort?.startsWith("-") ?? false;
    const sorted = columns.find(({ title }) => title === view.sort?.replace("-", "")) ?? columns[0];
    const order = (a, b) => sorted.rank ? sorted.rank(b) - sorted.rank(a) : sorted.text(a) < sorted.text(b) ? -1 : 1;
    const labels = [...tree.labels.keys()].filter((label) => isSymbol(tree.labels[label]) && (view.search === "" || isMatch[label])).filter((label) => (sides ?? [weights]).some((side) => side.totalByLabel[label] > 0)).sort((a, b) => weights.totalByLabel[b] - weights.totalByLabel[a]).sort((a, b) => isTurned ? order(b, a) : order(a, b));
    const table = byId("functions", HTMLElement);
    fill2(table, columns, labels, scene, change);
    for (const [index, heading] of table.querySelectorAll("th").entries()) {
      const column = columns[index];
      const sort = column === sorted && !isTurned ? `-${column.title}` : column.title;
      activate(heading, () => change({ sort }, false));
      if (column === sorted) {
        heading.ariaSort = column.rank !== void 0 !== isTurned ? "descending" : "ascending";
      }
    }
  }
  function showRelatives(scene, change) {
    const { tree, view, weights, series } = scene;
    const focus = view.focus ?? 0;
    const own = view.focus === void 0 ? void 0 : tree.labels[focus];
    const list = (title, sums) => {
      const labels = [...sums.keys()].filter((label) => sums[label] > 0);
      const columns = [
        figure("Share", (label) => percent(sums[label], weights.whole)),
        figure("Amount", (label) => amount(sums[label], series.unit)),
        ofNames(scene, title)[0]
      ];
      const table = make("table", "");
      fill2(
        table,
        columns,
        labels.sort((a, b) => sums[b] - sums[a]),
        scene,
        change
      );
      return table;
    };
    byId("relatives", HTMLElement).replaceChildren(
      ...own && isSymbol(own) ? [
        make("h2", "", own.name),
        list("Called by", weights.callers(focus)),
        list("Calls", weights.callees(focus))
      ] : [make("h2", "faint", "Choose a function to see its callers and callees.")]
    );
  }
  function figure(title, text, rank) {
    return { title, className: "figure", text, rank };
  }
  function ofProfile({ weights, series }) {
    const own = (label) => weights.ownByLabel[label];
    const total = (label) => weights.totalByLabel[label];
    return [
      figure("Self", (label) => percent(own(label), weights.whole), own),
      figure("Total", (label) => percent(total(label), weights.whole), total),
      figure("Amount", (label) => amount(own(label), series.unit), own)
    ];
  }
  function ofDiff({ tree, series }, sides) {
    const before = (label) => sides[0].ownByLabel[label];
    const after = (label) => sides[1].ownByLabel[label];
    const isNoise = (label) => !tree.labels[label].hasChanged;
    const tone = (label) => isNoise(label) ? "faint" : after(label) > before(label) ? "grown" : "shrunk";
    const change = figure(
      "Change",
      (label) => difference(before(label), after(label), series.unit),
      (label) => Math.abs(after(label) - before(label))
    );
    const grown = figure(
      "Growth",
      (label) => growth(before(label), after(label)) + (isNoise(label) ? " ~" : ""),
      (label) => after(label) / Math.max(before(label), 1)
    );
    return [
      { ...change, tone },
      { ...grown, tone },
      figure("Old self", (label) => amount(before(label), series.unit), before),
      figure("New self", (label) => amount(after(label), series.unit), after)
    ];
  }
  function ofNames({ tree, data }, title) {
    const name = { title, className: "", text: (label) => tree.labels[label].name };
    const text = (label) => tree.labels[label].module;
    return data.isDiff ? [name] : [name, { title: "Shared object", className: "module", text }];
  }
  function fill2(table, columns, labels, { view }, change) {
    const rows = labels.slice(0, MOST_ROWS).map((label) => {
      const cells = columns.map(({ className, text, tone }) => {
        const cell = make("td", `${className} ${tone?.(label) ?? ""}`, text(label));
        cell.title = text(label);
        return cell;
      });
      const row = activate(make("tr", "", ...cells), () => change({ focus: label }));
      row.ariaSelected = String(label === view.focus && table.id === "functions");
      return row;
    });
    if (labels.length > MOST_ROWS || labels.length === 0) {
      const more = `${count(labels.length - MOST_ROWS)} more, which a search can find`;
      const cell = make("td", "faint", labels.length === 0 ? "none" : more);
      cell.setAttribute("colspan", String(columns.length));
      rows.push(make("tr", "", cell));
    }
    const headings = columns.map((it) => make("th", it.className, it.title));
    table.replaceChildren(make("thead", "", make("tr", "", ...headings)), make("tbody", "", ...rows));
  }

  // rperf/page/src/timeline.ts
  var TEXT2 = 14;
  var SHORTEST_DRAG = 3;
  var TICKS_APART = 70;
  var Timeline = class {
    constructor(edges, change) {
      this.edges = edges;
      this.canvas.hidden = edges.length < 3;
      this.canvas.onpointerdown = (event) => {
        this.canvas.setPointerCapture(event.pointerId);
        this.dragStart = event.offsetX;
      };
      this.canvas.onpointermove = (event) => {
        if (this.dragStart !== void 0) {
          this.draw(this.dragged(this.dragStart, event.offsetX));
        }
      };
      this.canvas.onpointerup = (event) => {
        if (this.dragStart !== void 0) {
          change({ time: this.dragged(this.dragStart, event.offsetX) });
        }
        this.dragStart = void 0;
      };
    }
    edges;
    canvas = byId("timeline", HTMLCanvasElement);
    scene;
    dragStart;
    show(scene) {
      this.scene = scene;
      this.draw(scene.view.time);
    }
    place(seconds) {
      const [start2, end] = [this.edges[0], this.edges[this.edges.length - 1]];
      return this.canvas.clientWidth * (seconds - start2) / (end - start2);
    }
    /** It takes in every slice that it touches. */
    dragged(start2, end) {
      const edgesBefore = (x) => this.edges.filter((it) => this.place(it) < x).length;
      const last = this.edges.length - 1;
      const from = Math.min(Math.max(edgesBefore(Math.min(start2, end)) - 1, 0), last - 1);
      const to = Math.max(Math.min(edgesBefore(Math.max(start2, end)), last), from + 1);
      return Math.abs(end - start2) < SHORTEST_DRAG ? void 0 : [this.edges[from], this.edges[to]];
    }
    draw(time) {
      if (this.canvas.hidden || !this.scene) {
        return;
      }
      const { series, weights } = this.scene;
      const { clientWidth, clientHeight } = this.canvas;
      const context = prepare(this.canvas, clientWidth, clientHeight);
      const [floor, isTime] = [clientHeight - TEXT2, series.unit === "nanoseconds"];
      const bars = this.bars(weights.bySlice);
      const peak = bars.reduce((peak2, [, , load]) => Math.max(peak2, load), 0);
      const [from, to] = time?.map((seconds) => this.place(seconds)) ?? [0, clientWidth];
      const [chosen, other] = [themed("accent"), themed("rule")];
      context.fillStyle = themed("wash");
      context.fillRect(from, TEXT2, to - from, floor - TEXT2);
      for (const [left, right, load] of bars) {
        const [height, middle] = [(floor - TEXT2) * load / peak, (left + right) / 2];
        context.fillStyle = middle >= from && middle < to ? chosen : other;
        context.fillRect(left, floor - height, right - left - Number(right - left > 4), height);
      }
      context.fillStyle = themed("faint");
      const most = isTime ? (peak / 1e9).toFixed(2) : amount(peak, series.unit);
      context.fillText(`up to ${most} ${series.load}; drag to choose a time`, 0, TEXT2 / 2 - 1);
      this.drawTicks(context, floor);
    }
    /** The left, the right and the weight per second of each. Slices under a pixel wide are joined. */
    bars(bySlice) {
      const bars = [];
      let [start2, weight] = [this.edges[0], 0];
      for (const [slice, end] of this.edges.slice(1).entries()) {
        weight += bySlice[slice];
        if (this.place(end) - this.place(start2) >= 1) {
          const usual = slice > 0 ? this.edges[slice] - this.edges[slice - 1] : 0;
          const length = Math.max(end - start2, slice === bySlice.length - 1 ? usual / 2 : 0);
          bars.push([this.place(start2), this.place(end), weight / length]);
          [start2, weight] = [end, 0];
        }
      }
      return bars;
    }
    drawTicks(context, floor) {
      const [start2, end] = [this.edges[0], this.edges[this.edges.length - 1]];
      const least = (end - start2) * TICKS_APART / this.canvas.clientWidth;
      const power = 10 ** Math.floor(Math.log10(least));
      const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
      for (let tick = Math.ceil(start2 / step); tick * step < end - least / 2; tick++) {
        const x = this.place(tick * step);
        context.fillRect(x, floor, 1, TEXT2 - 2);
        context.fillText(`${Number((tick * step).toFixed(6))} s`, x + 4, floor + TEXT2 / 2 + 1);
      }
    }
  };

  // rperf/page/src/weights.ts
  var Weights = class {
    constructor(tree, data, series, view) {
      this.tree = tree;
      this.own = new Float64Array(tree.size);
      this.ownByLabel = new Float64Array(tree.labels.length);
      this.bySlice = new Float64Array(Math.max(data.sliceEdges.length - 1, 0));
      this.byThread = new Float64Array(data.threads.length);
      const isLeftOut = data.threads.map(
        ({ pid, tid }) => (view.pid ?? pid) !== pid || (view.tid ?? tid) !== tid
      );
      const [from, to] = view.time ?? [-Infinity, Infinity];
      const isOutside = data.sliceEdges.slice(1).map((end, slice) => {
        const middle = (data.sliceEdges[slice] + end) / 2;
        return middle < from || middle >= to;
      });
      let node = 0;
      for (const [index, weight] of series.weights.entries()) {
        const [thread, slice] = [series.threads[index], series.slices[index]];
        node += series.nodeSteps[index];
        this.all += weight;
        this.bySlice[slice] += isLeftOut[thread] ? 0 : weight;
        this.byThread[thread] += isOutside[slice] ? 0 : weight;
        if (!isLeftOut[thread] && !isOutside[slice]) {
          this.own[node] += weight;
          this.ownByLabel[tree.label[tree.symbol[node]]] += weight;
        }
      }
      this.total = tree.totals(this.own);
      this.totalByLabel = tree.sumOnce(this.total, (node2) => tree.label[node2]);
    }
    tree;
    /** By node. */
    own;
    total;
    /** By label. A symbol's own weight has that of what is inlined in it. */
    ownByLabel;
    totalByLabel;
    /** Of the chosen threads at all times, and of all threads in the chosen time. */
    bySlice;
    byThread;
    /** That of all samples, chosen or not. */
    all = 0;
    /** What 100% is. */
    get whole() {
      return this.total[0];
    }
    /** That of the stacks which have any of the labels. */
    matching(isMatch) {
      return this.tree.sumOnce(this.total, (node) => isMatch[this.tree.label[node]] ? 0 : NONE)[0];
    }
    callers(label) {
      const tree = this.tree;
      return tree.sumOnce(this.total, (at) => tree.label[at] === label ? tree.caller(at) : NONE);
    }
    callees(label) {
      const tree = this.tree;
      return tree.sumOnce(this.total, (at) => tree.caller(at) === label ? tree.label[at] : NONE);
    }
  };

  // rperf/page/src/main.ts
  function start(data) {
    const tree = new Tree(data);
    let view = parse(location.hash);
    const change = (change2, isKept = true) => {
      const fragment = format({ ...view, ...change2 });
      if (fragment !== format(view)) {
        history[isKept ? "pushState" : "replaceState"](null, "", fragment);
      }
      show();
    };
    const [flame, timeline] = [new Flame(change), new Timeline(data.sliceEdges, change)];
    let [filters, added] = ["", /* @__PURE__ */ new Map()];
    const weigh = (series) => {
      const now = JSON.stringify([view.pid, view.tid, view.time]);
      [filters, added] = [now, now === filters ? added : /* @__PURE__ */ new Map()];
      const weights = added.get(series) ?? new Weights(tree, data, series, view);
      added.set(series, weights);
      return weights;
    };
    function show() {
      view = parse(location.hash);
      const series = data.series[view.series ?? -1] ?? data.series[data.isDiff ? 1 : 0];
      const scene = {
        data,
        tree,
        view,
        series,
        weights: weigh(series),
        sides: data.isDiff ? [weigh(data.series[0]), weigh(data.series[1])] : void 0,
        isMatch: matches(data.labels, view.search)
      };
      showControls(scene);
      showFunctions(scene, change);
      showRelatives(scene, change);
      timeline.show(scene);
      flame.show(scene);
    }
    listen(change);
    addEventListener("hashchange", show);
    addEventListener("resize", show);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
    show();
  }
  decode(byId("data", HTMLElement).textContent).then(start, (cause) => {
    byId("title", HTMLElement).textContent = `This file is cut short or damaged: ${cause}`;
  });
})();
