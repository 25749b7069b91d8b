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
  function isFunction(label) {
    return isSymbol(label) || label.kind === "inlined";
  }

  // rperf/page/src/colours.ts
  var TEXT = "#1d2129";
  var MATCH = "hsl(295 85% 76%)";
  var NEUTRAL = "hsl(220 12% 84%)";
  var HUES = {
    user: 34,
    kernel: 4,
    inlined: 96,
    runnable: 262,
    blocked: 208
  };
  var LANGUAGE_HUES = [165, 58, 325, 186, 135, 235];
  function fill(scene, box) {
    const label = scene.tree.labels[box.label];
    if (scene.isMatch[box.label]) {
      return MATCH;
    }
    if (box.sides) {
      return byChange(...box.sides, scene.series.period);
    }
    if (!isFunction(label)) {
      return NEUTRAL;
    }
    const shade = (Math.imul(box.label + 1, 2654435761) >>> 0) / 2 ** 32;
    const waiting = HUES[scene.tree.states[box.state].split(":")[0]];
    if (waiting !== void 0) {
      return shaded(waiting, shade, label.kind === "kernel" ? 9 : 0);
    }
    const hue = label.language ? hueOf(scene.tree, label.language) : HUES[label.kind];
    return shaded(hue, shade, 0);
  }
  function legend({ data, tree }) {
    if (data.isDiff) {
      return [
        ["grew", byChange(1, 2, 0)],
        ["the same", NEUTRAL],
        ["shrank", byChange(2, 1, 0)]
      ];
    }
    const has = (name) => tree.states.includes(name) || tree.labels.some(({ kind }) => kind === name);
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
  function button(className, text, act) {
    const element = make("button", className, text);
    element.onclick = act;
    return element;
  }
  function swatches(entries) {
    return entries.map(([name, colour]) => {
      const swatch = make("i", "");
      swatch.style.background = colour;
      return make("span", "key", swatch, name);
    });
  }
  function obey(event, actions) {
    const isBound = Object.hasOwn(actions, event.key) && !(event.ctrlKey || event.metaKey || event.altKey);
    if (isBound) {
      event.preventDefault();
      actions[event.key]();
    }
    return isBound;
  }
  function clamp(value, least, most) {
    return Math.max(least, Math.min(value, most));
  }
  function prepare(canvas, width, height) {
    const [across, down] = [width, height].map((length) => Math.floor(length * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) {
      [canvas.width, canvas.height] = [across, down];
    }
    const context = canvas.getContext("2d");
    if (context === null) {
      throw new Error("the browser cannot draw");
    }
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    return context;
  }
  function themed(name) {
    return getComputedStyle(document.body).getPropertyValue(`--${name}`);
  }
  function fitted(context, name, width) {
    let text = name.slice(0, width / 2);
    for (let taken = context.measureText(text).width; taken > width && text.length > 1; ) {
      text = `${text.slice(0, Math.max(text.length * width / taken - 2, 0))}\u2026`;
      taken = context.measureText(text).width;
    }
    return text;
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
  function moment(time, precision = 1e3) {
    return `${(time / 1e6).toFixed(Math.max(Math.min(6 - Math.floor(Math.log10(precision)), 6), 0))} s`;
  }
  function quantity(unit) {
    return unit === "nanoseconds" ? "time" : unit === "bytes" ? "size" : "count";
  }

  // rperf/page/src/view.ts
  function parse(fragment) {
    const fields = new URLSearchParams(fragment.slice(1));
    const numbers = (name, separator) => (fields.get(name) ?? "").split(separator).filter(Boolean).map(Number).filter(Number.isFinite);
    const span = (name) => {
      const [from, to] = numbers(name, "-").map((seconds) => Math.round(seconds * 1e6));
      return from < to ? [from, to] : void 0;
    };
    return {
      series: numbers("series", " ")[0],
      service: fields.get("service") ?? void 0,
      pid: numbers("pid", " ")[0],
      tid: numbers("tid", " ")[0],
      state: fields.get("state") ?? void 0,
      time: span("time"),
      window: span("window"),
      search: fields.get("search") ?? "",
      isInverted: fields.has("inverted"),
      withSleepers: fields.has("sleepers"),
      zoom: numbers("zoom", "."),
      focus: numbers("focus", " ")[0],
      sort: fields.get("sort") ?? void 0
    };
  }
  function format(view) {
    const seconds = (span) => span?.map((time) => Math.round(time) / 1e6).join("-");
    const fields = {
      series: view.series,
      service: view.service,
      pid: view.pid,
      tid: view.tid,
      state: view.state,
      time: seconds(view.time),
      window: seconds(view.window),
      search: view.search,
      inverted: view.isInverted ? 1 : void 0,
      sleepers: view.withSleepers ? 1 : void 0,
      zoom: view.zoom.join("."),
      focus: view.focus,
      sort: view.sort
    };
    const given = Object.entries(fields).map(([name, value]) => [name, String(value ?? "")]).filter(([, value]) => value !== "");
    return `#${new URLSearchParams(given)}`;
  }

  // rperf/page/src/controls.ts
  var MOST_TASKS = 500;
  var FEW = 30;
  var headed;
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
    const service = byId("service", HTMLSelectElement);
    service.onchange = () => change({ service: service.value || void 0, pid: void 0, tid: void 0 });
    const state = byId("state", HTMLSelectElement);
    state.onchange = () => change({ state: state.value || void 0 });
    let typed;
    search.oninput = () => {
      change({ search: search.value }, location.hash !== typed);
      typed = location.hash;
    };
    search.onblur = () => {
      typed = void 0;
    };
    invert.onchange = () => change({ isInverted: invert.checked, zoom: [] });
    const sleepers = byId("sleepers", HTMLInputElement);
    sleepers.onchange = () => change({ withSleepers: sleepers.checked });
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
    if (series !== headed) {
      headed = series;
      showHeader(scene);
    }
    const names = data.isDiff ? ["Widths of the old", "Widths of the new"] : data.series.map(({ name }) => name);
    offer("series", [...names.entries()], data.series.indexOf(series), 2);
    const ofProcess = ({ process }) => view.pid === void 0 || view.pid === data.processes[process].pid;
    const processes = tasks(
      scene,
      ({ process }) => [data.processes[process].pid, data.processes[process].name],
      view.pid
    );
    const states = scene.tree.states.slice(1).sort();
    offer(
      "state",
      [["", "All states"], ...states.map((it) => [it, it])],
      view.state,
      3
    );
    const threads = tasks(
      scene,
      (it) => ofProcess(it) ? [it.tid, it.name] : [],
      view.tid
    );
    offer("service", [["", "All services"], ...services(data)], view.service, 2);
    offer("process", [["", "All processes"], ...processes], view.pid, 3);
    offer("thread", [["", "All threads"], ...threads], view.tid, 3);
    byId("search", HTMLInputElement).value = view.search;
    byId("invert", HTMLInputElement).checked = view.isInverted;
    byId("matched", HTMLElement).textContent = view.search === "" ? "" : `${percent(weights.matching(isMatch), weights.whole)} matched`;
    showSleepers(scene);
    byId("whole", HTMLElement).textContent = whole(scene);
    byId("legend", HTMLElement).replaceChildren(...swatches(legend(scene)));
  }
  function services({ processes }) {
    const counts = /* @__PURE__ */ new Map();
    for (const name of processes.flatMap((it) => it.services ?? [])) {
      counts.set(name, (counts.get(name) ?? 0) + 1);
    }
    const some = [...counts].filter(([, count2]) => count2 < processes.length);
    return some.map(([name]) => [name, name]).sort();
  }
  function showSleepers({ view, weights: { sleepers, whole: whole2 } }) {
    const [label, sum] = [byId("asleep", HTMLElement), sleepers.reduce((sum2, it) => sum2 + it[1], 0)];
    const threads = sleepers.length === 1 ? "1 thread" : `${count(sleepers.length)} threads`;
    label.hidden = sleepers.length === 0;
    label.lastElementChild?.replaceChildren(`${percent(sum, whole2)} in ${threads} that never woke`);
    byId("sleepers", HTMLInputElement).checked = view.withSleepers;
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
  function whole({ view, series, samples, weights, sides }) {
    if (sides) {
      const [before, after] = [sides[0].whole, sides[1].whole];
      const total = `${amount(before, series.unit)} \u2192 ${amount(after, series.unit)}`;
      return `In all ${total} (${growth(before, after)}); ~ marks a change within noise`;
    }
    if (weights.whole === samples.all) {
      return `100% is ${series.facts.find(({ label }) => label === "100% is")?.text}`;
    }
    const [from, to] = view.time?.map((it, _, [from2, to2]) => moment(it, Math.min((to2 - from2) / 10, 1e3))) ?? [];
    const time = view.time ? `, from ${from} to ${to}` : "";
    const share = `${percent(weights.whole, samples.all)} of the profile`;
    return `100% is ${amount(weights.whole, series.unit)}${time}: ${share}`;
  }
  function tasks({ data, weights }, identify, chosen) {
    const sums = /* @__PURE__ */ new Map();
    for (const [index, thread] of data.threads.entries()) {
      const [[id, name], weight] = [identify(thread), weights.byThread[index]];
      if (id !== void 0 && name !== void 0) {
        sums.set(id, { name, weight: (sums.get(id)?.weight ?? 0) + weight });
      }
    }
    const all = weights.byThread.reduce((sum, weight) => sum + weight, 0);
    return [...sums].sort(([, a], [, b]) => b.weight - a.weight).filter(([id], rank) => rank < MOST_TASKS || id === chosen).map(([id, { name, weight }]) => [id, `${name} ${id} (${percent(weight, all)})`]);
  }
  function offer(id, entries, chosen, fewest) {
    const list = byId(id, HTMLSelectElement);
    const show = (shown) => {
      if (String(shown) !== list.dataset.shown) {
        list.dataset.shown = String(shown);
        list.replaceChildren(...shown.map(([value, text]) => new Option(text, String(value))));
      }
      list.value = String(chosen ?? "");
    };
    const isWanted = entries.length < FEW || document.activeElement === list;
    show(isWanted ? entries : entries.filter(([value]) => value === (chosen ?? "")));
    list.onfocus = list.onpointerdown = () => {
      if (list.length < entries.length) {
        show(entries);
      }
    };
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
    /** What threads were doing, like "running" or "blocked: lock". The first is for no state. */
    states = [""];
    /** An index into those. */
    state;
    /** How many functions the stack has up to the node. */
    depth;
    isDiff;
    constructor(data) {
      this.labels = data.labels;
      this.size = data.nodeLabels.length;
      this.label = Int32Array.from(data.nodeLabels);
      this.parent = new Int32Array(this.size).fill(NONE);
      this.end = new Int32Array(this.size).fill(this.size);
      this.symbol = new Int32Array(this.size).fill(NONE);
      this.state = new Uint8Array(this.size);
      this.depth = new Int32Array(this.size);
      this.isDiff = data.isDiff;
      for (let node = 1; node < this.size; node++) {
        let parent = node - 1;
        for (let rise = data.nodeRises[node]; rise > 0; rise--) {
          this.end[parent] = node;
          parent = this.parent[parent];
        }
        const label = this.labels[this.label[node]];
        this.parent[node] = parent;
        this.symbol[node] = isSymbol(label) ? node : this.symbol[parent];
        this.depth[node] = this.depth[parent] + Number(isFunction(label));
        this.state[node] = this.state[parent];
        if (label.kind === "state" || label.kind === "wait") {
          const name = label.kind === "wait" ? `blocked: ${label.name}` : label.name;
          const known = this.states.indexOf(name);
          this.state[node] = known === NONE ? this.states.push(name) - 1 : known;
        }
      }
    }
    /** The table has a row for each function in each state. */
    get rows() {
      return this.labels.length * (this.isDiff ? 1 : this.states.length);
    }
    row(node) {
      return this.label[node] + (this.isDiff ? 0 : this.state[node] * this.labels.length);
    }
    /** Each node's weight with those of its descendants. */
    totals(own) {
      const totals2 = own.slice();
      for (let node = totals2.length - 1, parent = this.parent; node > 0; node--) {
        totals2[parent[node]] += totals2[node];
      }
      return totals2;
    }
    /** For each label or row, the weight of the stacks in which `key` gives it. A stack counts once. */
    sumOnce(totals2, key, keys = this.labels.length) {
      const sums = new Float64Array(keys);
      const countedUntil = new Int32Array(keys);
      for (let node = 0; node < this.size; node = totals2[node] > 0 ? node + 1 : this.end[node]) {
        const label = key(node);
        if (label !== NONE && node >= countedUntil[label]) {
          sums[label] += totals2[node];
          countedUntil[label] = this.end[node];
        }
      }
      return sums;
    }
    /** The label of the symbol that calls a function's node, or that it is inlined in. */
    caller(node) {
      const caller = this.symbol[this.parent[node]];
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
      state: tree.state[node],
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
    const byState = tree.states.map(() => 0);
    for (const leaf of leaves) {
      byState[tree.state[leaf]] += weights.own[leaf];
    }
    return {
      label,
      weight,
      state: byState.indexOf(Math.max(...byState)),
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
    constructor(change) {
      this.change = change;
      this.frame.onscroll = () => {
        this.draw();
        this.describe(this.cursor);
      };
      this.canvas.onmousemove = (event) => this.describe(this.at(event));
      this.canvas.onmouseleave = () => this.describe(this.cursor);
      let isTouched = false;
      this.canvas.onpointerdown = (event) => {
        isTouched = event.pointerType !== "mouse";
      };
      this.canvas.onclick = (event) => {
        const placed = this.at(event);
        if (isTouched && placed?.box !== this.cursor?.box) {
          this.moveTo(placed);
        } else {
          this.zoomTo(placed);
        }
      };
      this.frame.onkeydown = (event) => this.press(event);
      this.frame.onblur = () => {
        this.cursor = void 0;
        this.draw();
      };
    }
    change;
    frame = byId("flame", HTMLElement);
    canvas = byId("boxes", HTMLCanvasElement);
    detail = byId("detail", HTMLElement);
    rows = [];
    scene;
    top;
    /** The box that the keys or a tap have come to. */
    cursor;
    press(event) {
      const from = this.cursor ?? this.rows[0][0];
      const row = pathTo(from).length;
      const beside = (step2) => this.rows[row][this.rows[row].indexOf(from) + step2] ?? from;
      const children = this.rows[row + 1]?.filter(({ parent }) => parent === from) ?? [];
      obey(event, {
        ArrowUp: () => this.moveTo(from.parent ?? from),
        ArrowDown: () => this.moveTo(children.sort((a, b) => b.width - a.width)[0] ?? from),
        ArrowLeft: () => this.moveTo(beside(-1)),
        ArrowRight: () => this.moveTo(beside(1)),
        Enter: () => this.zoomTo(from)
      });
    }
    moveTo(placed) {
      this.cursor = placed;
      if (placed) {
        const [top, { scrollTop, clientHeight }] = [pathTo(placed).length * ROW, this.frame];
        this.frame.scrollTop = Math.min(Math.max(scrollTop, top + ROW - clientHeight), top);
      }
      this.describe(placed);
      this.draw();
    }
    zoomTo(placed) {
      if (placed && this.scene) {
        const { label } = placed.box;
        const focus = isFunction(this.scene.tree.labels[label]) ? label : this.scene.view.focus;
        this.change({ zoom: pathTo(placed), focus });
      }
    }
    show(scene) {
      const isTurned = scene.view.isInverted !== this.scene?.view.isInverted;
      const isNew = isTurned || scene.weights !== this.scene?.weights;
      if (this.top === void 0 || isNew) {
        this.top = root(scene);
      }
      this.scene = scene;
      const zoomed = this.layOut(this.top, scene.view.zoom);
      byId("height", HTMLElement).style.height = `${this.rows.length * ROW}px`;
      const below = zoomed * ROW - this.frame.scrollTop;
      if (isTurned || below < 0 || below > this.frame.clientHeight - 4 * ROW) {
        this.frame.scrollTop = (zoomed - 3) * ROW;
      }
      if (isNew && zoomed === 0 && !scene.view.isInverted) {
        const shown = Math.floor(this.frame.clientHeight / ROW);
        const fork = this.endOfTrunk(scene);
        this.frame.scrollTop = fork < shown - 2 ? 0 : (fork - Math.floor(shown / 2)) * ROW;
      }
      const earlier = this.cursor;
      this.cursor = earlier && this.rows[pathTo(earlier).length]?.find(({ box }) => box === earlier.box);
      this.describe(this.cursor);
      this.draw();
    }
    /** The last row in which one function outside the kernel has nearly all of the width. */
    endOfTrunk({ tree }) {
      const isTrunk = ({ box, width }) => width > 0.9 * this.rows[0][0].width && tree.labels[box.label].kind !== "kernel";
      return this.rows.findIndex((row) => !row.some(isTrunk)) - 1;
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
          if (box === this.cursor?.box) {
            [context.globalAlpha, context.strokeStyle, context.lineWidth] = [1, TEXT, 2];
            context.strokeRect(start2 + 1, y + 1, Math.max(end - start2 - 3, 1), ROW - 3);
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
        this.detail.textContent = `Below each box is ${order}. A click or Enter zooms, the arrows move, and Esc zooms out.${more}`;
        return;
      }
      const { tree, weights, series } = this.scene;
      const { label, weight, sides } = placed.box;
      const { name, module, kind, language } = tree.labels[label];
      const figures = sides ? [
        `${amount(sides[0], series.unit)} \u2192 ${amount(sides[1], series.unit)}`,
        `${difference(...sides, series.unit)} (${growth(...sides)})`
      ] : [percent(weight, weights.whole), amount(weight, series.unit)];
      const place = [
        kind === "inlined" ? `${name} (inlined)` : name,
        module,
        language ?? ""
      ];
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

  // rperf/page/src/table.ts
  var BATCH = 40;
  function figure(title, text, rank) {
    return { title, className: "figure", text, rank };
  }
  function fill2(table2, columns, rows, { choose, isChosen, sort }, keepsPlace = false) {
    const stops = () => [...table2.querySelectorAll("button, [tabindex]")];
    const focused = stops().indexOf(document.activeElement);
    const length = Math.max(keepsPlace ? table2.rows.length - 1 : 0, BATCH);
    const entry = Math.max(isChosen ? rows.slice(0, length).findIndex(isChosen) : 0, 0);
    const body = make("tbody", "");
    const watcher = new IntersectionObserver((seen) => {
      if (seen.some(({ isIntersecting }) => isIntersecting)) {
        extend(body.children.length + BATCH);
      }
    });
    function extend(length2) {
      for (let index = body.children.length; index < Math.min(length2, rows.length); index++) {
        body.append(lineOf(rows[index], index));
      }
      watcher.disconnect();
      for (const line of body.children.length < rows.length ? [...body.children].slice(-10) : []) {
        watcher.observe(line);
      }
    }
    function lineOf(row, index) {
      const cells = columns.map(({ className, text, tone }) => {
        const cell = make("td", `${className} ${tone?.(row) ?? ""}`, text(row));
        cell.title = cell.textContent;
        return cell;
      });
      const line = make("tr", "", ...cells);
      const move = (to) => () => {
        extend(to + 1);
        body.children[clamp(to, 0, rows.length - 1)].focus();
      };
      if (choose) {
        line.tabIndex = index === entry ? 0 : -1;
        line.ariaSelected = String(isChosen?.(row) ?? false);
        line.onclick = () => choose(row);
        line.onkeydown = (event) => {
          obey(event, {
            Enter: () => choose(row),
            ArrowUp: move(index - 1),
            ArrowDown: move(index + 1),
            PageUp: move(index - 10),
            PageDown: move(index + 10),
            Home: move(0)
          });
        };
      }
      return line;
    }
    extend(choose ? length : rows.length);
    if (rows.length === 0) {
      const cell = make("td", "faint", "none");
      cell.setAttribute("colspan", String(columns.length));
      body.append(make("tr", "", cell));
    }
    const headings = columns.map(
      (it) => make("th", it.className, sort ? button("plain", it.title, () => sort(it)) : it.title)
    );
    table2.replaceChildren(make("thead", "", make("tr", "", ...headings)), body);
    stops()[focused]?.focus({ preventScroll: true });
  }

  // rperf/page/src/functions.ts
  function nameOf({ name, kind }) {
    return kind === "inlined" ? `${name} (inlined)` : name;
  }
  function showFunctions(scene, change) {
    const { tree, view, weights, sides, isMatch } = scene;
    const labelOf = (row) => row % tree.labels.length;
    const columns = [
      ...sides ? ofDiff(scene, sides) : ofProfile(scene),
      ...ofNames(scene)
    ];
    const isTurned = view.sort?.startsWith("-") ?? false;
    const sorted = columns.find(({ title }) => title === view.sort?.replace("-", "")) ?? columns[0];
    const order = (a, b) => sorted.rank ? sorted.rank(b) - sorted.rank(a) : compare(sorted.text(a), sorted.text(b));
    const isListed = (row) => view.search === "" ? isSymbol(tree.labels[labelOf(row)]) || weights.inlinedSites.has(row) : isMatch[labelOf(row)];
    const [before, after] = (sides ?? [weights, weights]).map((side) => side.totalByRow);
    const rows = [];
    for (let row = 0; row < tree.rows; row++) {
      if (before[row] + after[row] > 0 && isListed(row)) {
        rows.push(row);
      }
    }
    const { totalByRow } = weights;
    rows.sort((a, b) => (isTurned ? order(b, a) : order(a, b)) || totalByRow[b] - totalByRow[a]);
    const table2 = byId("functions", HTMLTableElement);
    const { series, pid, tid, state, time, search, sort, withSleepers } = view;
    const contents = JSON.stringify([
      series,
      pid,
      tid,
      state,
      time,
      search,
      sort,
      withSleepers
    ]);
    const keepsPlace = table2.dataset.contents === contents && view.focus !== void 0;
    table2.dataset.contents = contents;
    if (!keepsPlace) {
      table2.parentElement?.scrollTo(0, 0);
    }
    const behaviour = {
      choose: (row) => change({ focus: labelOf(row) }),
      isChosen: (row) => labelOf(row) === view.focus,
      sort: ({ title }) => change({ sort: title === sorted.title && !isTurned ? `-${title}` : title })
    };
    fill2(table2, columns, rows, behaviour, keepsPlace);
    table2.rows[0].cells[columns.indexOf(sorted)].ariaSort = sorted.rank !== void 0 !== isTurned ? "descending" : "ascending";
  }
  function compare(one, other) {
    return Number(one > other) - Number(one < other);
  }
  function ofProfile({ tree, weights, series }) {
    const own = (row) => weights.ownByRow[row];
    const total = (row) => weights.totalByRow[row];
    const state = {
      title: "State",
      className: "state",
      text: (row) => tree.states[Math.floor(row / tree.labels.length)]
    };
    return [
      figure("Self", (row) => percent(own(row), weights.whole), own),
      figure("Total", (row) => percent(total(row), weights.whole), total),
      {
        ...figure(`Self ${quantity(series.unit)}`, (row) => amount(own(row), series.unit), own),
        className: "figure minor"
      },
      ...tree.states.length > 1 ? [state] : []
    ];
  }
  function ofDiff({ tree, series }, sides) {
    const before = (row) => sides[0].ownByRow[row];
    const after = (row) => sides[1].ownByRow[row];
    const isNoise = (row) => !tree.labels[row].hasChanged;
    const tone = (row) => isNoise(row) ? "faint" : after(row) > before(row) ? "grown" : "shrunk";
    const change = figure(
      "Change",
      (row) => difference(before(row), after(row), series.unit),
      (row) => Math.abs(after(row) - before(row))
    );
    const grown = figure(
      "Growth",
      (row) => growth(before(row), after(row)) + (isNoise(row) ? " ~" : ""),
      (row) => after(row) / Math.max(before(row), 1)
    );
    const side = (title, of) => ({
      ...figure(title, (row) => amount(of(row), series.unit), of),
      className: "figure minor"
    });
    return [
      { ...change, tone },
      { ...grown, tone },
      side("Old self", before),
      side("New self", after)
    ];
  }
  function ofNames({ tree, data }) {
    const label = (row) => tree.labels[row % tree.labels.length];
    const columns = [
      { title: "Function", className: "name", text: (row) => nameOf(label(row)) },
      { title: "Shared object", className: "module minor", text: (row) => label(row).module },
      { title: "Language", className: "minor", text: (row) => label(row).language ?? "" }
    ];
    return columns.slice(0, data.isDiff ? 1 : tree.labels.some((it) => it.language) ? 3 : 2);
  }

  // rperf/page/src/relatives.ts
  function showRelatives(scene, change) {
    const { tree, view, weights, data } = scene;
    const [pane, focus] = [byId("relatives", HTMLElement), view.focus ?? NONE];
    const own = tree.labels[focus];
    if (!own || !isFunction(own)) {
      pane.replaceChildren(make("h2", "faint", "Choose a function to see its callers and callees."));
      return;
    }
    const choose = (label) => change({ focus: label });
    const list = (title, sums) => {
      const sides = (scene.sides ?? [weights]).map(sums);
      const sum = (label) => sides.reduce((sum2, side) => sum2 + side[label], 0);
      const labels = [...tree.labels.keys()].filter((label) => sum(label) > 0);
      const figures = scene.sides ? ["Old total", "New total"].map(
        (title2, side) => figure(title2, (label) => amount(sides[side][label], scene.series.unit))
      ) : totals(scene, sum);
      const name = {
        title,
        className: "name",
        text: (it) => nameOf(tree.labels[it])
      };
      return table(
        [...figures, name],
        labels.sort((a, b) => sum(b) - sum(a)),
        { choose }
      );
    };
    const hadFocus = pane.contains(document.activeElement);
    const wakers = [...weights.wakers(focus)].sort((a, b) => b[1] - a[1]);
    const wakerColumns = [
      ...totals(scene, ([, weight]) => weight),
      { title: "Woken by", className: "name", text: ([name]) => name }
    ];
    pane.replaceChildren(
      make("h2", "", nameOf(own)),
      list("Called by", (side) => side.callers(focus)),
      list("Calls", (side) => side.callees(focus)),
      ...wakers.length > 0 ? [table(wakerColumns, wakers, {})] : [],
      ...data.sources.filter((it) => it.name === own.name && it.module === own.module).flatMap(source)
    );
    pane.scrollTo(0, 0);
    if (hadFocus) {
      (pane.querySelector("[tabindex]") ?? pane).focus();
    }
  }
  function totals({ weights, series }, of) {
    return [
      figure("Total", (row) => percent(of(row), weights.whole)),
      figure(`Total ${quantity(series.unit)}`, (row) => amount(of(row), series.unit))
    ];
  }
  function source({ lines }) {
    const columns = [
      figure("Share", ({ percent: percent2 }) => percent2 > 0 ? `${percent2.toFixed(2)}%` : ""),
      { title: "Line", className: "faint", text: ({ file, number }) => `${file}:${number}` },
      { title: "Source", className: "name code", text: ({ text }) => text }
    ];
    const hottest = lines.filter(({ percent: percent2 }) => percent2 >= 1).sort((a, b) => b.percent - a.percent);
    return [
      make("h2", "faint", "Its hottest lines, in the whole profile"),
      table(columns, hottest.slice(0, 10), {}),
      make("h2", "faint", "All its lines"),
      table(columns, lines, {})
    ];
  }
  function table(columns, rows, behaviour) {
    const element = document.createElement("table");
    fill2(element, columns, rows, behaviour);
    return element;
  }

  // rperf/page/src/samples.ts
  var CYCLE = 8;
  var Samples = class {
    constructor(data, tree, series) {
      this.data = data;
      this.series = series;
      this.summed = unpacked(series.summed, "nodes");
      this.counts = withRuns(new Float64Array(this.summed.nodes.length), series.counts);
      this.timed = unpacked(series.timed, "times");
      [this.leafOf, this.earlier] = [
        numbered(this.timed.nodes, tree.size, this.leaves),
        sumsBefore(this.timed.weights)
      ];
      this.all = this.summed.weights.reduce((sum, it) => sum + it, this.earlier[this.leafOf.length]);
      this.firstTimed = new Int32Array(data.threads.length + 1);
      for (let run = 0, runs = series.timed.owners; run < runs.length; run += 2) {
        this.firstTimed[data.owners[runs[run]].thread + 1] += runs[run + 1];
      }
      for (let thread = 0; thread < data.threads.length; thread++) {
        this.firstTimed[thread + 1] += this.firstTimed[thread];
      }
      this.summedOf = data.threads.map(() => []);
      this.isSummed = new Uint8Array(data.sliceEdges.length);
      for (let index = 0; index < this.summed.owners.length && !data.isDiff; index++) {
        this.summedOf[data.owners[this.summed.owners[index]].thread].push(index);
        this.isSummed[this.summed.times[index]] = 1;
      }
      for (let index = 0; index < this.timed.times.length && this.summed.times.length > 0; index++) {
        this.isSummed[this.sliceAt(this.timed.times[index])] = 0;
      }
      for (const [node, rise] of series.sites) {
        let site = node;
        for (let level = 0; level < rise; level++) {
          site = tree.parent[site];
        }
        this.sites.set(node, site);
      }
      let [gaps, running] = [0, 0];
      this.reach = series.sites.length > 0 ? this.timed.times.slice() : this.timed.times;
      for (let thread = 0; thread < data.threads.length && series.sites.length > 0; thread++) {
        for (let index = this.firstTimed[thread]; index < this.firstTimed[thread + 1]; index++) {
          const earlier = index > this.firstTimed[thread] ? this.reach[index - 1] : 0;
          this.reach[index] = Math.max(earlier, this.endOf(index));
          gaps += this.gapAfter(thread, index);
          running += this.isWait(index) ? 0 : this.lengthOf(index);
        }
      }
      this.runsInGaps = gaps > 0 && Math.abs(gaps - running) < running / 4;
    }
    data;
    series;
    /** Their times are slices. */
    summed;
    /** The number of waits in each of those. */
    counts;
    /** By thread, and then by time. */
    timed;
    /** The nodes at which timed samples end, and each sample's index among them. Sums by those fit a CPU's cache. */
    leaves = [];
    leafOf;
    /** By timed sample, the weight of all before it. */
    earlier;
    /** The weight of all. */
    all;
    /** By thread, its first timed sample. The next thread's is its end. */
    firstTimed;
    /** By thread, its summed samples. */
    summedOf;
    /** By node, the node of its site if a wait ends there. */
    sites = /* @__PURE__ */ new Map();
    /** Whether the waits are all there, so that a thread has run in each gap between two. */
    runsInGaps;
    /** By timed sample, the latest end of its thread's so far. */
    reach;
    /** By slice, whether it has samples and none with a time. */
    isSummed;
    isWait(index) {
      return this.data.owners[this.timed.owners[index]].state > 0;
    }
    /** The time of a sample, or the end of a wait. */
    endOf(index) {
      return this.timed.times[index] + (this.isWait(index) ? this.lengthOf(index) : 0);
    }
    /** The time until the thread's next sample or wait, unless that is too long for it to have run. */
    gapAfter(thread, index) {
      const gap = index + 1 < this.firstTimed[thread + 1] ? this.timed.times[index + 1] - this.endOf(index) : 0;
      return gap > 0 && gap * 1e3 <= (CYCLE + 1) * this.series.period ? gap : 0;
    }
    get isTime() {
      return this.series.unit === "nanoseconds";
    }
    /** In microseconds. A sample of anything but time has none. */
    lengthOf(index) {
      return this.isTime ? this.timed.weights[index] / 1e3 : 0;
    }
    /** The thread's last timed sample from before `time`. If it has none, one less than its first. */
    before(thread, time) {
      const [first, end] = [this.firstTimed[thread], this.firstTimed[thread + 1]];
      return firstFrom(this.timed.times, time, first, end) - 1;
    }
    /** The thread's first timed sample that is at `time` or later, or is a wait that lasts until then. */
    firstReaching(thread, time) {
      return firstFrom(this.reach, time, this.firstTimed[thread], this.firstTimed[thread + 1]);
    }
    /** Moves each end of a time to a slice's edge if samples cannot be told apart there, as `report --time` does. */
    snap([from, to]) {
      const edges = this.data.sliceEdges;
      const middleOf = (slice) => (edges[slice] + edges[slice + 1]) / 2;
      const [first, last] = [this.sliceAt(from), this.sliceAt(to - 1)];
      const within = [
        edges[first + Number(middleOf(first) < from)],
        edges[last + Number(middleOf(last) < to)]
      ];
      const around = this.sliceAt((from + Math.min(to, edges[edges.length - 1])) / 2);
      const whole2 = within[0] < within[1] ? within : [edges[around], edges[around + 1]];
      const isExact = (slice) => this.isSummed[slice] === 0 && this.timed.times.length > 0;
      const exact = [isExact(first) ? from : whole2[0], isExact(last) ? to : whole2[1]];
      return exact[0] < exact[1] ? exact : whole2;
    }
    sliceAt(time) {
      const edges = this.data.sliceEdges;
      return firstFrom(edges, time + 1, 1, edges.length - 1) - 1;
    }
  };
  function unpacked({ nodes, owners, times, weights }, stepped) {
    const table2 = {
      nodes: new Int32Array(nodes),
      owners: withRuns(new Int32Array(nodes.length), owners),
      times: new Float64Array(times),
      weights: withRuns(new Float64Array(nodes.length), weights)
    };
    for (let index = 1, column = table2[stepped]; index < column.length; index++) {
      column[index] += column[index - 1];
    }
    return table2;
  }
  function withRuns(column, runs) {
    for (let run = 0, index = 0; run < runs.length; index += runs[run + 1], run += 2) {
      column.fill(runs[run], index, index + runs[run + 1]);
    }
    return column;
  }
  function sumsBefore(values) {
    const sums = new Float64Array(values.length + 1);
    for (let index = 0; index < values.length; index++) {
      sums[index + 1] = sums[index] + values[index];
    }
    return sums;
  }
  function numbered(values, most, distinct) {
    const [numbers, indexes] = [new Int32Array(most), new Int32Array(values.length)];
    for (let at = 0; at < values.length; at++) {
      numbers[values[at]] ||= distinct.push(values[at]);
      indexes[at] = numbers[values[at]] - 1;
    }
    return indexes;
  }
  function firstFrom(sorted, least, low, high) {
    let [first, end] = [low, high];
    while (first < end) {
      const middle = first + end >>> 1;
      if (sorted[middle] < least) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    return first;
  }

  // rperf/page/src/search.ts
  function matches(labels, text) {
    const isCased = text !== text.toLowerCase();
    const those = (test) => labels.map((label) => text !== "" && isFunction(label) && test(label.name));
    const plain = those((name) => (isCased ? name : name.toLowerCase()).includes(text));
    if (text === "" || plain.includes(true) || /\(\)|operator[^\w.\\]/.test(text)) {
      return plain;
    }
    try {
      const pattern = new RegExp(text, isCased ? "" : "i");
      return pattern.test("") ? plain : those((name) => pattern.test(name));
    } catch {
      return plain;
    }
  }

  // rperf/page/src/time/axis.ts
  var SHORTEST = 50;
  var Axis = class _Axis {
    constructor(whole2, span, width) {
      this.whole = whole2;
      this.span = span;
      this.width = width;
    }
    whole;
    span;
    width;
    /** In microseconds. */
    get perPixel() {
      return (this.span[1] - this.span[0]) / this.width;
    }
    get isWhole() {
      return this.span[0] <= this.whole[0] && this.span[1] >= this.whole[1];
    }
    place(time) {
      return (time - this.span[0]) / this.perPixel;
    }
    timeAt(x) {
      return this.span[0] + x * this.perPixel;
    }
    /** The time between two places, in round numbers. */
    between(one, other) {
      const step2 = 10 ** clamp(Math.floor(Math.log10(this.perPixel)), 0, 3);
      const [from, to] = [Math.min(one, other), Math.max(one, other)].map(
        (x) => this.timeAt(x) / step2
      );
      return [
        Math.max(Math.floor(from) * step2, this.whole[0]),
        Math.min(Math.ceil(to) * step2, this.whole[1])
      ];
    }
    /** Shows that time, as far as the profile has it. */
    showing([from, to]) {
      const length = Math.min(Math.max(to - from, SHORTEST), this.whole[1] - this.whole[0]);
      const start2 = clamp((from + to - length) / 2, this.whole[0], this.whole[1] - length);
      return new _Axis(this.whole, [start2, start2 + length], this.width);
    }
    /** Magnifies by `factor`, so that what was at `x` comes to `to`. */
    moved(factor, x, to = x) {
      const perPixel = Math.max(this.perPixel / factor, SHORTEST / this.width);
      const start2 = this.timeAt(x) - to * perPixel;
      return this.showing([start2, start2 + this.width * perPixel]);
    }
  };

  // rperf/page/src/time/bands.ts
  var BANDS = [
    ["running", "running"],
    ["runnable", "runnable"],
    ["blocked", "blocked: lock, disk"],
    ["asleep", "sleep"],
    ["idle", "other waits"]
  ];
  function bandOf(state) {
    if (state.startsWith("blocked")) {
      return /lock$|disk$/.test(state) ? 2 : state.endsWith("sleep") ? 3 : 4;
    }
    return Number(state === "runnable");
  }
  function legend2({ tree }) {
    const used = tree.states.filter((state) => state !== "" && state !== "blocked").map(bandOf);
    return BANDS.filter((_, band) => used.includes(band)).map(([colour, name]) => [
      name,
      themed(colour)
    ]);
  }
  var BUSY = 1e3;
  var Load = class {
    /** For each band and pixel, the weight per microsecond, or of memory all that is held by then. */
    bands;
    /** The most that the first band has in any pixel, or else that any band has. */
    peak;
    /** Whether that is the first band, and there are others. */
    isCutOff;
    constructor({ data, tree, samples }, threads, axis) {
      const { width, perPixel, span } = axis;
      const { timed, summed } = samples;
      const spread = samples.isTime ? CYCLE * samples.series.period / 1e3 : 0;
      const bands = tree.states.map(bandOf);
      this.bands = BANDS.map(() => new Float64Array(width + 2));
      const add = (node, time, length, weight) => {
        const start2 = (time - span[0]) / perPixel;
        const pixels = Math.max(length / perPixel, 1e-3);
        if (samples.series.isLevel) {
          step(this.bands[0], clamp(start2 + pixels / 2, 0, width), weight);
        } else if (start2 < width && start2 + pixels > 0) {
          const steps = this.bands[bands[tree.state[node]]];
          step(steps, Math.max(start2, 0), weight / pixels / perPixel);
          step(steps, Math.min(start2 + pixels, width), -weight / pixels / perPixel);
        }
      };
      for (const thread of threads) {
        const first = samples.firstReaching(
          thread,
          samples.series.isLevel ? 0 : span[0] - 2 * spread
        );
        for (let index = first, last = samples.before(thread, span[1] + spread); index <= last; index++) {
          if (samples.isWait(index)) {
            add(
              timed.nodes[index],
              timed.times[index],
              samples.lengthOf(index),
              timed.weights[index]
            );
          } else if (!samples.runsInGaps) {
            add(timed.nodes[index], timed.times[index] - spread / 2, spread, timed.weights[index]);
          }
          if (samples.runsInGaps) {
            const gap = samples.gapAfter(thread, index);
            add(0, samples.endOf(index), gap, gap * 1e3);
          }
        }
        for (const index of samples.summedOf[thread]) {
          const slice = summed.times[index];
          const start2 = data.sliceEdges[slice];
          add(summed.nodes[index], start2, data.sliceEdges[slice + 1] - start2, summed.weights[index]);
        }
      }
      const peaks = this.bands.map((band) => {
        let peak2 = 0;
        for (let x = 0; x < width; x++) {
          band[x] += band[x - 1] ?? 0;
          peak2 = Math.max(peak2, band[x]);
        }
        return peak2;
      });
      const peak = peaks.find((peak2) => peak2 > 0) ?? 0;
      this.isCutOff = peaks[0] > 0 && peaks.some((other, band) => band > 0 && other > 0);
      const most = Math.min(threads.length, peaks[0] > 0 && data.cpus || Infinity);
      this.peak = samples.isTime ? Math.min(peak, BUSY * most) : peak;
    }
    /** A bar is full at `full`. What is above that is cut off, so that idle threads hide no work. */
    draw(context, top, height, full) {
      const filled = new Float64Array(this.bands[0].length - 2);
      for (const [index, band] of this.bands.entries()) {
        context.fillStyle = themed(BANDS[index][0]);
        for (let x = 0; x < filled.length; x++) {
          if (band[x] > this.peak * 1e-7) {
            const part = Math.min(Math.max(height * band[x] / full, 1), height - filled[x]);
            filled[x] += part;
            context.fillRect(x, top + height - filled[x], 1, part);
          }
        }
      }
    }
  };
  function step(steps, at, by) {
    const pixel = Math.floor(at);
    steps[pixel] += by * (pixel + 1 - at);
    steps[pixel + 1] += by * (at - pixel);
  }

  // rperf/page/src/time/gestures.ts
  var SHORTEST_DRAG = 3;
  function listenTo(canvas, gestures) {
    const pointers = /* @__PURE__ */ new Map();
    let start2;
    const isDrag = (x) => start2 !== void 0 && Math.abs(x - start2[0]) >= SHORTEST_DRAG;
    const callOff = () => {
      gestures.drag(0, void 0, 0, true);
      start2 = void 0;
    };
    canvas.onpointerdown = (event) => {
      if (event.button === 0) {
        canvas.setPointerCapture(event.pointerId);
        pointers.set(event.pointerId, event.offsetX);
        start2 = [event.offsetX, event.offsetY];
      }
      if (pointers.size > 1) {
        callOff();
      }
    };
    canvas.onpointermove = (event) => {
      const [x, earlier] = [event.offsetX, pointers.get(event.pointerId)];
      const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
      if (earlier === void 0) {
        return;
      }
      pointers.set(event.pointerId, x);
      if (other !== void 0) {
        const apart = (x2) => Math.max(Math.abs(x2 - other), 20);
        gestures.move(apart(x) / apart(earlier), (earlier + other) / 2, (x + other) / 2);
      } else if (start2 && event.shiftKey) {
        gestures.move(1, earlier, x);
      } else if (start2 && isDrag(x)) {
        gestures.drag(start2[0], x, start2[1], false);
      }
    };
    canvas.onpointerup = (event) => {
      pointers.delete(event.pointerId);
      if (start2 && isDrag(event.offsetX) && !event.shiftKey) {
        gestures.drag(start2[0], event.offsetX, start2[1], true);
      } else if (start2 && !event.shiftKey) {
        gestures.drag(0, void 0, 0, true);
        gestures.tap(...start2);
      }
      start2 = void 0;
    };
    canvas.onpointercancel = (event) => {
      pointers.delete(event.pointerId);
      callOff();
    };
    canvas.onwheel = (event) => {
      const { offsetX: x, deltaX, deltaY } = event;
      if (event.ctrlKey || event.metaKey) {
        event.preventDefault();
        gestures.move(Math.exp(-Math.sign(deltaY) * Math.min(Math.abs(deltaY), 40) / 100), x, x);
      } else if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
        event.preventDefault();
        gestures.move(1, x, x - (deltaX || deltaY));
      }
    };
  }
  function press(event, width, gestures) {
    const move = (factor, by) => () => gestures.move(factor, width / 2, width / 2 + by * width);
    obey(event, {
      ArrowLeft: move(1, 0.2),
      ArrowRight: move(1, -0.2),
      "+": move(2, 0),
      "=": move(2, 0),
      "-": move(0.5, 0),
      s: gestures.chooseShown
    });
  }

  // rperf/page/src/cut.ts
  var Cut = class {
    constructor(data, tree, samples, view) {
      this.data = data;
      this.tree = tree;
      this.samples = samples;
      [this.from, this.to] = view.time ?? [0, 2 * data.span[1]];
      this.isKept = Uint8Array.from(tree.states, (name) => Number(name.startsWith(view.state ?? "")));
    }
    data;
    tree;
    samples;
    from;
    to;
    /** By state. */
    isKept;
    /** Adds the chosen threads' weights to `byNode`, and every thread's to `byThread`. */
    addUp(isChosen, byNode, byThread) {
      const { samples } = this;
      const { summed, timed, leaves, leafOf, earlier } = samples;
      const byLeaf = new Float64Array(leaves.length);
      for (let thread = 0; thread < isChosen.length; thread++) {
        const share = Number(isChosen[thread]);
        for (const index of samples.summedOf[thread]) {
          const weight = this.ofSummed(index);
          byThread[thread] += weight;
          byNode[summed.nodes[index]] += share * weight;
        }
        const first = samples.firstReaching(thread, this.from);
        const end = samples.before(thread, this.to) + 1;
        if (this.isKept.length === 1) {
          byThread[thread] += earlier[end] - earlier[first];
          addWhole(leafOf, timed.weights, first, share * end, byLeaf);
          continue;
        }
        for (let index = first; index < end; index++) {
          const weight = this.ofTimed(index);
          byThread[thread] += weight;
          byLeaf[leafOf[index]] += share * weight;
        }
      }
      for (let leaf = 0; leaf < leaves.length; leaf++) {
        byNode[leaves[leaf]] += byLeaf[leaf];
      }
    }
    /** The node at which the thread has slept through all of the time, if it has. Its `weight` is that of the time. */
    asleepAt(thread, weight) {
      const { samples, tree } = this;
      const [start2, end] = this.data.span;
      const [first, last] = [
        samples.firstReaching(thread, this.from + 1),
        samples.before(thread, this.to)
      ];
      if (weight < 999 * (Math.min(this.to, end) - Math.max(this.from, start2)) || last > first) {
        return void 0;
      }
      const summed = samples.summedOf[thread].filter((index) => this.ofSummed(index) > 0);
      const nodes = new Set(summed.map((index) => samples.summed.nodes[index]));
      const waits = summed.reduce(
        (sum, index) => sum + samples.counts[index],
        last + 1 - first
      );
      const [node, other] = last === first ? nodes.add(samples.timed.nodes[first]) : nodes;
      const isIdle = /^blocked: (?!lock|disk)/.test(tree.states[tree.state[node]]);
      return isIdle && other === void 0 && waits <= 1 ? node : void 0;
    }
    ofSummed(index) {
      const { nodes, times, weights } = this.samples.summed;
      const edges = this.data.sliceEdges;
      const middle = (edges[times[index]] + edges[times[index] + 1]) / 2;
      const isWithin = middle >= this.from && middle < this.to;
      return isWithin ? this.isKept[this.tree.state[nodes[index]]] * weights[index] : 0;
    }
    ofTimed(index) {
      const { nodes, times, weights } = this.samples.timed;
      const time = times[index];
      const weight = this.isKept[this.tree.state[nodes[index]]] * weights[index];
      if (!this.samples.isWait(index)) {
        return time >= this.from && time < this.to ? weight : 0;
      }
      const end = Math.min(weight, (this.to - time) * 1e3);
      return Math.max(end - Math.max((this.from - time) * 1e3, 0), 0);
    }
  };
  function addWhole(leaves, weights, first, end, sums) {
    for (let index = first; index < end; index++) {
      sums[leaves[index]] += weights[index];
    }
  }

  // rperf/page/src/weights.ts
  function chosenThreads(data, view) {
    return data.threads.map(({ process, tid }) => {
      const { pid, services: services2 } = data.processes[process];
      const isOfService = !view.service || (services2?.includes(view.service) ?? false);
      return isOfService && (view.pid ?? pid) === pid && (view.tid ?? tid) === tid;
    });
  }
  var Weights = class {
    constructor(tree, data, samples, view) {
      this.tree = tree;
      this.data = data;
      this.samples = samples;
      this.own = new Float64Array(tree.size);
      this.byThread = new Float64Array(data.threads.length);
      const own = this.own;
      this.cut = new Cut(data, tree, samples, view);
      this.isChosen = chosenThreads(data, view);
      this.cut.addUp(this.isChosen, own, this.byThread);
      for (const [index, node] of data.isDiff ? samples.summed.nodes.entries() : []) {
        own[node] += samples.summed.weights[index];
      }
      this.total = tree.totals(own);
      const atSites = samples.sites.size > 0 ? own.slice() : own;
      this.sleepers = samples.sites.size > 0 ? this.findSleepers() : [];
      for (const [node, weight] of view.withSleepers ? [] : this.sleepers) {
        atSites[node] = atSites[node] - weight < 1 ? 0 : atSites[node] - weight;
      }
      const listed = atSites === own ? own : atSites.slice();
      for (const [node, site] of samples.sites) {
        atSites[node] -= listed[node];
        atSites[site] += listed[node];
        if (tree.symbol[site] !== site) {
          this.inlinedSites.add(tree.row(site));
        }
      }
      this.ownByRow = rowsOf(tree, atSites, this.inlinedSites);
      const totals2 = atSites === own ? this.total : tree.totals(atSites);
      this.totalByRow = tree.sumOnce(totals2, (node) => tree.row(node), tree.rows);
    }
    tree;
    data;
    samples;
    /** By node. */
    own;
    total;
    /** By row. A site's own weight is that of its wait. */
    ownByRow;
    totalByRow;
    /** The rows of the inlined functions that are sites. */
    inlinedSites = /* @__PURE__ */ new Set();
    /** Of all threads in the chosen time and state. */
    byThread;
    /** The node and the weight of each thread that never woke. As in `report`, they have no rows by default. */
    sleepers;
    cut;
    isChosen;
    findSleepers() {
      const present = [...this.byThread.entries()].filter(
        ([thread, weight]) => weight > 0 && this.isChosen[thread]
      );
      const sleepers = present.flatMap(([thread, weight]) => {
        const node = this.cut.asleepAt(thread, weight);
        return node === void 0 ? [] : [[node, weight]];
      });
      return sleepers.length < present.length ? sleepers : [];
    }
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
      const isCall = (at) => tree.symbol[at] === at && (tree.caller(at) === label || tree.label[tree.parent[at]] === label);
      return tree.sumOnce(this.total, (at) => isCall(at) ? tree.label[at] : NONE);
    }
    /** By waker, the weight of the waits whose stacks have the label. */
    wakers(label) {
      const { tree, data } = this;
      const sums = /* @__PURE__ */ new Map();
      if (data.owners.some(({ waker }) => waker !== void 0)) {
        const isBelow = new Uint8Array(tree.size);
        for (let node = 1; node < tree.size; node++) {
          isBelow[node] = Number(tree.label[node] === label) | isBelow[tree.parent[node]];
        }
        const add = ({ nodes, owners }, weightOf) => {
          for (let index = 0; index < nodes.length; index++) {
            const { thread, waker } = data.owners[owners[index]];
            const weight = isBelow[nodes[index]] && this.isChosen[thread] ? weightOf(index) : 0;
            if (waker !== void 0 && weight > 0) {
              sums.set(waker, (sums.get(waker) ?? 0) + weight);
            }
          }
        };
        add(this.samples.summed, (index) => this.cut.ofSummed(index));
        add(this.samples.timed, (index) => this.cut.ofTimed(index));
      }
      return sums;
    }
  };
  function rowsOf(tree, own, inlinedSites) {
    const sums = new Float64Array(tree.rows);
    for (let node = 0; node < own.length; node++) {
      if (own[node] > 0) {
        const row = tree.row(node);
        sums[row] += own[node];
        if (tree.symbol[node] !== node && !inlinedSites.has(row)) {
          sums[tree.row(tree.symbol[node])] += own[node];
        }
      }
    }
    return sums;
  }

  // rperf/page/src/time/load.ts
  var TEXT2 = 14;
  var TICKS_APART = 80;
  var LoadChart = class {
    canvas = byId("timeline", HTMLCanvasElement);
    known;
    show(scene, axis) {
      const { data, view, series, samples } = scene;
      const threads = chosenThreads(data, view).flatMap(
        (isChosen, thread) => isChosen ? [thread] : []
      );
      const key = JSON.stringify([view.series, threads, axis.span, axis.width]);
      if (this.known?.[0] !== key) {
        this.known = [key, new Load(scene, threads, axis)];
      }
      const [load, floor] = [this.known[1], this.canvas.clientHeight - TEXT2];
      const context = prepare(this.canvas, axis.width, floor + TEXT2);
      this.canvas.style.width = `${axis.width}px`;
      load.draw(context, TEXT2, floor - TEXT2, load.peak);
      context.fillStyle = themed("faint");
      const most = samples.isTime ? (load.peak / BUSY).toFixed(1) : amount(load.peak * (series.isLevel ? 1 : 1e6), series.unit);
      const unit = series.isLevel ? "held, by when it was allocated" : load.isCutOff ? "running, and waits cut off at that" : series.load;
      context.fillText(`up to ${most} ${unit}; drag to choose a time`, 0, TEXT2 / 2 - 1);
      const least = axis.perPixel * TICKS_APART;
      const power = 10 ** Math.floor(Math.log10(least));
      const step2 = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
      for (let tick = Math.ceil(axis.span[0] / step2); tick * step2 < axis.span[1] - least / 2; tick++) {
        const x = axis.place(tick * step2);
        context.fillRect(x, floor, 1, TEXT2 - 2);
        context.fillText(moment(tick * step2, step2), x + 4, floor + TEXT2 / 2 + 1);
      }
    }
  };

  // rperf/page/src/time/stalls.ts
  var SHORTEST2 = 1e7;
  var USUAL = 20;
  var FACTOR = 3;
  var FEWEST_SAMPLES = 100;
  var BRIEFEST = 1e6;
  var MOST = 3;
  var PHASE = 0.05;
  function stallsOf(scene) {
    const { tree } = scene;
    const [visits, long] = visitsOf(scene);
    const byThread = /* @__PURE__ */ new Map();
    for (const [node, own] of long) {
      own.sort((a, b) => b.weight - a.weight);
      const least = Math.max(
        SHORTEST2,
        visits[node] < USUAL ? 0 : FACTOR * (own[4]?.weight ?? 0)
      );
      const isIdle = /poll$|child$/.test(tree.states[tree.state[node]]);
      for (const visit of own.filter(
        (it) => it.weight >= least && !isIdle && isAmidWork(scene, it)
      )) {
        const all = byThread.get(visit.thread) ?? [];
        byThread.set(visit.thread, all);
        all.push(visit);
      }
    }
    const stalls = [...byThread.values()].flatMap((all) => {
      const rank = ({ node }) => visits[node] < USUAL ? tree.depth[node] - 1e6 : -tree.depth[node];
      const apart = [];
      for (const visit of all.sort((a, b) => rank(a) - rank(b))) {
        const isNew = !apart.some((it) => overlap(it, visit));
        if (isNew && apart.push(visit) > MOST) {
          return [];
        }
      }
      return apart;
    });
    const isWait = ({ node }) => Number(/^(blocked|runnable)/.test(tree.states[tree.state[node]]));
    const merged = [];
    for (const stall of stalls.sort((a, b) => b.weight - a.weight)) {
      const same = merged.find(
        (it) => tree.row(it.node) === tree.row(stall.node) && overlap(it, stall)
      );
      if (same) {
        same.threads.push(stall.thread);
      } else if (merged.length < MOST * MOST) {
        merged.push({ ...stall, threads: [stall.thread] });
      }
    }
    const size = (stall) => Math.max(...merged.filter((it) => overlap(it, stall)).map((it) => it.weight));
    return merged.sort((a, b) => size(b) - size(a) || isWait(a) - isWait(b)).slice(0, MOST);
  }
  function overlap(one, other) {
    return one.time[0] < other.time[1] && other.time[0] < one.time[1];
  }
  function isAmidWork({ samples }, { thread, time }) {
    const [first, end] = [samples.firstTimed[thread], samples.firstTimed[thread + 1]];
    const [start2, stop] = [samples.timed.times[first], samples.timed.times[end - 1]];
    const phase = PHASE * (stop - start2);
    return end - first >= FEWEST_SAMPLES && stop - start2 >= BRIEFEST && time[1] - time[0] < phase && time[0] > start2 + phase && time[1] < stop - phase / 5;
  }
  function visitsOf({ data, tree, samples }) {
    const { nodes, times, weights } = samples.timed;
    const [visits, long] = [new Int32Array(tree.size), /* @__PURE__ */ new Map()];
    const note = (thread, node, first, last, weight) => {
      visits[node]++;
      if (weight * FACTOR >= SHORTEST2) {
        const own = long.get(node) ?? [];
        long.set(node, own);
        own.push({ thread, node, time: [times[first], Math.floor(samples.endOf(last)) + 1], weight });
      }
    };
    const [open, firsts, before] = [[], [], []];
    for (let thread = 0; thread < data.threads.length && samples.isTime; thread++) {
      const end = samples.firstTimed[thread + 1];
      let [depth, sum, reach, last] = [0, 0, 0, 0];
      for (let index = samples.firstTimed[thread]; index <= end; index++) {
        if (index < end && samples.isWait(index)) {
          note(thread, samples.sites.get(nodes[index]) ?? nodes[index], index, index, weights[index]);
          continue;
        }
        const node = index < end && times[index] <= reach ? nodes[index] : 0;
        for (; depth > 0 && (node < open[depth] || node >= tree.end[open[depth]]); depth--) {
          note(thread, open[depth], firsts[depth], last, sum - before[depth]);
        }
        if (index < end) {
          for (let at = nodes[index]; tree.depth[at] > depth; at = tree.parent[at]) {
            open[tree.depth[at]] = at;
            firsts[tree.depth[at]] = index;
            before[tree.depth[at]] = sum;
          }
          depth = tree.depth[nodes[index]];
          sum += weights[index];
          reach = times[index] + (CYCLE + 1) * samples.lengthOf(index);
          last = index;
        }
      }
    }
    return [visits, long];
  }

  // rperf/page/src/time/chart.ts
  var LEVEL = 16;
  var NARROWEST_NAMED2 = 28;
  var NARROWEST_MARKED = 5;
  var LONGEST_STEP = 5;
  var DEEPEST = 500;
  function depthOf({ tree, samples }, thread) {
    let depth = 0;
    for (let index = samples.firstTimed[thread]; index < samples.firstTimed[thread + 1]; index++) {
      depth = Math.max(depth, tree.depth[samples.timed.nodes[index]]);
    }
    return Math.min(depth, DEEPEST);
  }
  var Chart = class {
    /** Each pixel shows one sample, so the work does not grow with their number. */
    constructor(scene, thread, axis) {
      this.scene = scene;
      this.thread = thread;
      this.axis = axis;
      const { tree, samples } = scene;
      let open = [];
      for (let x = 0; x < axis.width; x++) {
        const index = samples.before(thread, axis.timeAt(x + 1));
        const path = [];
        if (index >= samples.firstTimed[thread] && this.endOf(index) >= axis.timeAt(x)) {
          for (let node = samples.timed.nodes[index]; tree.depth[node] > 0; node = tree.parent[node]) {
            path.push(tree.label[node]);
          }
        }
        const labels = path.reverse().slice(0, DEEPEST);
        const differing = open.findIndex(({ label }, depth) => label !== labels[depth]);
        open = differing === NONE ? open : open.slice(0, differing);
        const state = tree.state[samples.timed.nodes[index]];
        for (const call of open) {
          call.state = call.lead === 0 ? state : call.state;
          call.lead += call.state === state ? 1 : -1;
          [call.right, call.last] = [x + 1, index];
        }
        for (const label of labels.slice(open.length)) {
          const call = {
            label,
            state,
            lead: 1,
            left: x,
            right: x + 1,
            first: index,
            last: index
          };
          this.levels[open.length] ??= [];
          this.levels[open.length].push(call);
          open.push(call);
        }
      }
    }
    scene;
    thread;
    axis;
    levels = [];
    at(x, y) {
      return this.levels[Math.floor(y / LEVEL)]?.find(({ left, right }) => x >= left && x < right);
    }
    /** From its first sample to its last, or to the end of that wait. */
    timeOf({ first, last }) {
      const { samples } = this.scene;
      return [samples.timed.times[first], Math.floor(samples.endOf(last)) + 1];
    }
    /** Draws the levels that fall within `height`. */
    draw(context, top, height) {
      const { tree } = this.scene;
      for (const [level, calls] of this.levels.entries()) {
        const y = top + level * LEVEL;
        for (const { label, state, left, right } of y > -LEVEL && y < height ? calls : []) {
          context.fillStyle = fill(this.scene, { label, state });
          context.fillRect(left, y, right - left - Number(right - left > 4), LEVEL - 1);
          if (right - left >= NARROWEST_NAMED2) {
            context.fillStyle = TEXT;
            context.fillText(
              fitted(context, tree.labels[label].name, right - left - 6),
              left + 3,
              y + LEVEL / 2
            );
          }
        }
      }
      this.markSamples(context, top);
    }
    markSamples(context, top) {
      const { samples } = this.scene;
      const [before, last] = this.axis.span.map((time) => samples.before(this.thread, time));
      context.fillStyle = TEXT;
      for (let index = before + 1; index <= last && (last - before) * NARROWEST_MARKED < this.axis.width; index++) {
        context.fillRect(Math.floor(this.axis.place(samples.timed.times[index])), top, 1, 3);
      }
    }
    endOf(index) {
      const { samples } = this.scene;
      const [gap, length] = [samples.gapAfter(this.thread, index), samples.lengthOf(index)];
      const reaches = !samples.isWait(index) && gap > 0 && (samples.runsInGaps || gap <= LONGEST_STEP * length);
      return samples.timed.times[index] + (reaches ? gap : length);
    }
  };

  // rperf/page/src/time/rows.ts
  var FEWEST_GROUPED = 4;
  var SHORT = 0.2;
  function tracksOf({ data, samples }) {
    const weights = data.threads.map(() => [0, 0]);
    for (const columns of [samples.summed, samples.timed]) {
      for (let index = 0; index < columns.owners.length; index++) {
        const { thread, state } = data.owners[columns.owners[index]];
        weights[thread][0] += state === 0 ? columns.weights[index] : 0;
        weights[thread][1] += columns.weights[index];
      }
    }
    const threads = data.processes.map(() => []);
    for (const [index, { process, tid, name, life }] of data.threads.entries()) {
      const own = { threads: [index], lives: [life], weights: weights[index] };
      threads[process].push({
        ...joined(`${name} ${tid}`, []),
        ...own,
        pid: data.processes[process].pid,
        tid
      });
    }
    const processes = data.processes.map(({ pid, name, life, isOnChain }, index) => {
      const several = threads[index].length > 1 ? ` \xB7 ${count(threads[index].length)} threads` : "";
      const track = joined(`${name} ${pid}${several}`, threads[index]);
      return { ...track, pid, isOnChain, lives: [life], children: several ? track.children : [] };
    });
    const tracks = byWeight(grouped(data, processes));
    if (tracks.length === 1) {
      tracks[0].isOpen = true;
    }
    return tracks;
  }
  function grouped(data, processes) {
    const [byName, tracks] = [/* @__PURE__ */ new Map(), []];
    for (const [index, { name, life }] of data.processes.entries()) {
      const isShort = life[1] - life[0] < SHORT * (data.span[1] - data.span[0]);
      if (isShort && index !== data.longest?.[0]) {
        const group = byName.get(name) ?? [];
        byName.set(name, group);
        group.push(processes[index]);
      } else {
        tracks.push(processes[index]);
      }
    }
    const groups = [...byName].flatMap(
      ([name, group]) => group.length < FEWEST_GROUPED ? group : [joined(`${name} \xB7 ${count(group.length)} processes`, group)]
    );
    return tracks.concat(groups);
  }
  function joined(name, children) {
    const sum = (index) => children.reduce((sum2, it) => sum2 + it.weights[index], 0);
    return {
      name,
      threads: children.flatMap((it) => it.threads),
      lives: children.flatMap((it) => it.lives),
      isOnChain: false,
      weights: [sum(0), sum(1)],
      children: byWeight(children),
      isOpen: false
    };
  }
  function byWeight(tracks) {
    return tracks.sort((a, b) => b.weights[0] - a.weights[0] || b.weights[1] - a.weights[1]);
  }

  // rperf/page/src/time/tracks.ts
  var ROW2 = 36;
  var BARS = 17;
  var INDENT = 14;
  var Tracks = class {
    constructor(change) {
      this.change = change;
      this.frame.onscroll = () => this.draw();
      this.canvas.onmousemove = (event) => this.describe(event.offsetX, event.offsetY);
    }
    change;
    frame = byId("tracks", HTMLElement);
    canvas = byId("bars", HTMLCanvasElement);
    tracks = [];
    rows = [];
    cursor = 0;
    drawn;
    shown;
    loads = /* @__PURE__ */ new Map();
    charts = /* @__PURE__ */ new Map();
    /** Call it before `show`, since the tracks' height decides whether a scroll bar takes room. */
    prepare(scene) {
      if (scene.samples !== this.shown?.scene.samples) {
        this.tracks = tracksOf(scene);
        this.layOut(scene);
      }
    }
    show(scene, axis, stalls) {
      const earlier = this.shown;
      if (scene.samples !== earlier?.scene.samples || axis.width !== earlier.axis.width || String(axis.span) !== String(earlier.axis.span)) {
        this.loads = /* @__PURE__ */ new Map();
      }
      this.shown = { scene, axis, stalls };
      const { series, pid, tid, search } = scene.view;
      const room = [axis.width, this.frame.clientHeight];
      const drawn = JSON.stringify([
        series,
        pid,
        tid,
        search,
        axis.span,
        room,
        stalls,
        themed("ink")
      ]);
      if (drawn !== this.drawn) {
        [this.drawn, this.charts] = [drawn, /* @__PURE__ */ new Map()];
        this.draw();
      }
    }
    /** Opens the tracks that hold the thread, and scrolls to its chart, as far as that `depth`. */
    reveal(thread, depth) {
      let own;
      for (let level = this.tracks; level.length > 0; level = own?.children ?? []) {
        own = level.find(({ threads }) => threads.includes(thread));
        if (own) {
          own.isOpen = true;
        }
      }
      this.layOut(this.shown?.scene);
      this.cursor = Math.max(
        this.rows.findIndex(({ track }) => track === own),
        0
      );
      const below = ROW2 + (depth + 1) * LEVEL - this.frame.clientHeight;
      this.frame.scrollTop = this.rows[this.cursor].top + Math.max(below, 0);
      this.draw();
    }
    /** What a drag that began at that height chooses, beside a time. */
    filterAt(y) {
      const track = this.rowAt(y)?.track;
      return { pid: track?.pid, tid: track?.tid };
    }
    filterAtCursor() {
      return this.filterAt(this.rows[this.cursor].top - this.frame.scrollTop);
    }
    tap(x, y) {
      const [row, [chart, call]] = [this.rowAt(y), this.callAt(x, y)];
      if (chart && call) {
        this.change({ ...this.filterAt(y), time: chart.timeOf(call), focus: call.label });
      }
      this.cursor = row ? this.rows.indexOf(row) : this.cursor;
      this.describe(x, y);
    }
    /** Says whether the key was one of its own. */
    press(event) {
      const row = this.rows[this.cursor];
      const move = (to) => () => {
        this.cursor = clamp(to, 0, this.rows.length - 1);
        const [{ top }, { scrollTop, clientHeight }] = [this.rows[this.cursor], this.frame];
        this.frame.scrollTop = clamp(scrollTop, top + ROW2 - clientHeight, top);
        this.draw();
      };
      return row !== void 0 && obey(event, {
        ArrowUp: move(this.cursor - 1),
        ArrowDown: move(this.cursor + 1),
        Home: move(0),
        End: move(Infinity),
        Enter: () => this.toggle(row),
        " ": () => this.choose(row)
      });
    }
    toggle(row) {
      [row.track.isOpen, this.cursor] = [!row.track.isOpen, this.rows.indexOf(row)];
      this.layOut(this.shown?.scene);
      this.frame.focus({ preventScroll: true });
      this.change({}, false);
    }
    choose(row) {
      const { pid, tid } = row.track;
      if (pid === void 0) {
        this.toggle(row);
        return;
      }
      this.cursor = this.rows.indexOf(row);
      this.frame.focus({ preventScroll: true });
      this.change(this.isChosen(row.track) ? { pid: void 0, tid: void 0 } : { pid, tid });
    }
    isChosen({ pid, tid }) {
      const view = this.shown?.scene.view;
      return pid !== void 0 && view?.tid === tid && (tid !== void 0 || view?.pid === pid);
    }
    layOut(scene) {
      let top = 0;
      const rowsOf2 = (track, level) => {
        const hasChart = track.isOpen && track.threads.length === 1;
        const height = ROW2 + (hasChart && scene ? depthOf(scene, track.threads[0]) * LEVEL : 0);
        const row = { track, level, top, height };
        top += height;
        return [row, ...track.isOpen ? track.children.flatMap((it) => rowsOf2(it, level + 1)) : []];
      };
      this.drawn = void 0;
      this.rows = this.tracks.flatMap((track) => rowsOf2(track, 0));
      byId("track-list", HTMLElement).style.height = `${top}px`;
    }
    rowAt(y) {
      return this.rows.find(({ top, height }) => top + height > y + this.frame.scrollTop);
    }
    callAt(x, y) {
      const row = this.rowAt(y);
      const chart = row && this.charts.get(row.track);
      return row ? [chart, chart?.at(x, y + this.frame.scrollTop - row.top - ROW2)] : [];
    }
    describe(x, y) {
      const [row, [chart, call]] = [this.rowAt(y), this.callAt(x, y)];
      if (!row || !this.shown) {
        return;
      }
      const { scene, axis } = this.shown;
      const parts = [row.track.name, moment(axis.timeAt(x), axis.perPixel)];
      if (chart && call) {
        const [from, to] = chart.timeOf(call);
        const state = call.first === call.last ? scene.tree.states[call.state] : "";
        const length = to - from > 1 ? amount((to - from) * 1e3, "nanoseconds") : "one sample";
        parts.unshift(nameOf(scene.tree.labels[call.label]), length, state);
      }
      const detail = byId("detail", HTMLElement);
      [detail.className, detail.textContent] = ["", parts.filter(Boolean).join(" \xB7 ")];
    }
    draw() {
      if (!this.shown) {
        return;
      }
      const { scene, axis, stalls } = this.shown;
      const { clientHeight, scrollTop } = this.frame;
      const context = prepare(this.canvas, axis.width, clientHeight);
      [this.canvas.style.width, this.canvas.style.height] = [`${axis.width}px`, `${clientHeight}px`];
      const rows = this.rows.filter(
        ({ top, height }) => top + height > scrollTop && top < scrollTop + clientHeight
      );
      for (const { track, top, height } of rows) {
        const y = top - scrollTop + ROW2 - BARS - 1;
        context.fillStyle = themed("wash");
        for (const [start2, end] of track.lives) {
          const [left, right] = [start2, end].map((time) => clamp(axis.place(time), 0, axis.width));
          context.fillRect(left, y, right - left, BARS);
        }
        const load = this.loads.get(track) ?? new Load(scene, track.threads, axis);
        this.loads.set(track, load);
        load.draw(context, y, BARS, Math.max(load.peak, scene.samples.isTime ? BUSY : 0));
        for (const { time } of stalls.filter(
          ({ threads }) => threads.some((it) => track.threads.includes(it))
        )) {
          const [left, right] = time.map((time2) => axis.place(time2));
          [context.strokeStyle, context.lineWidth] = [themed("grown"), 2];
          context.strokeRect(left - 3, y - 2, right - left + 6, BARS + 2);
        }
        if (height > ROW2) {
          const chart = this.charts.get(track) ?? new Chart(scene, track.threads[0], axis);
          this.charts.set(track, chart);
          chart.draw(context, top - scrollTop + ROW2, clientHeight);
        }
      }
      byId("track-names", HTMLElement).replaceChildren(...rows.map((row) => this.label(scene, row)));
      this.frame.setAttribute("aria-activedescendant", "current-track");
    }
    label({ series, samples }, row) {
      const { track, level, top } = row;
      const canOpen = track.children.length > 0 || track.threads.length > 0 && samples.timed.times.length > 0;
      const toggle = button(
        "plain toggle",
        canOpen ? track.isOpen ? "\u25BE" : "\u25B8" : "",
        () => this.toggle(row)
      );
      const name = button(
        "plain",
        `${track.isOnChain ? "\u2605 " : ""}${track.name}`,
        () => this.choose(row)
      );
      const weight = amount(track.weights[0] || track.weights[1], series.unit);
      const isRunning = series.load === "threads" && track.weights[0] > 0;
      const label = make(
        "div",
        "track",
        toggle,
        name,
        make("span", "faint", isRunning ? `${weight} running` : weight)
      );
      [toggle.tabIndex, name.tabIndex, toggle.ariaHidden] = [-1, -1, "true"];
      [label.style.top, label.style.left] = [`${top}px`, `${level * INDENT}px`];
      [label.role, label.ariaLevel, label.ariaSelected] = [
        "treeitem",
        String(level + 1),
        String(this.isChosen(track))
      ];
      label.ariaExpanded = canOpen ? String(track.isOpen) : null;
      label.id = row === this.rows[this.cursor] ? "current-track" : "";
      return label;
    }
  };

  // rperf/page/src/time/timeline.ts
  var REST = 250;
  var Timeline = class {
    constructor(data, change) {
      this.data = data;
      this.change = change;
      this.tracks = new Tracks(change);
      this.axis = new Axis(data.span, data.span, 1);
      this.section.hidden = data.span[1] - data.span[0] <= 1 || data.threads.length === 0;
      const { tracks, load } = this;
      const ofLoad = this.gestures(
        () => ({}),
        () => ({}),
        () => change({ time: void 0 })
      );
      const ofTracks = this.gestures(
        (y) => tracks.filterAt(y),
        () => tracks.filterAtCursor(),
        (x, y) => tracks.tap(x, y)
      );
      listenTo(load.canvas, ofLoad);
      listenTo(tracks.canvas, ofTracks);
      load.canvas.onkeydown = (event) => press(event, this.axis.width, ofLoad);
      tracks.frame.onkeydown = (event) => {
        if (!tracks.press(event)) {
          press(event, this.axis.width, ofTracks);
        }
      };
      const onClick = (id, span) => {
        byId(id, HTMLElement).onclick = () => this.moveTo(this.axis.showing(span()));
      };
      const middle = () => {
        const chosen = this.scene?.view.time ?? this.axis.span;
        return clamp(this.axis.place((chosen[0] + chosen[1]) / 2), 0, this.axis.width);
      };
      onClick("closer", () => this.axis.moved(2, middle()).span);
      onClick("farther", () => this.axis.moved(0.5, middle()).span);
      onClick("fit", () => this.scene?.view.time ? widened(this.scene.view.time, 0.1) : data.span);
      const fields = ["from", "to"].map((id) => byId(id, HTMLInputElement));
      for (const field of fields) {
        field.onchange = () => {
          const [from, to] = fields.map(
            ({ value }, end) => value.trim() === "" ? data.span[end] : Number.parseFloat(value.replace(",", ".")) * 1e6
          );
          field.ariaInvalid = String(!(from < to));
          if (from < to) {
            this.choose(fields.some(({ value }) => value.trim() !== "") ? [from, to] : void 0, {});
          }
        };
      }
    }
    data;
    change;
    section = byId("time", HTMLElement);
    load = new LoadChart();
    tracks;
    axis;
    scene;
    stalls = [];
    resting;
    show(scene) {
      if (this.section.hidden) {
        return;
      }
      this.tracks.prepare(scene);
      const [earlier, { window, time }] = [this.scene, scene.view];
      const span = String(window) === String(earlier?.view.window) && this.resting !== void 0 ? this.axis.span : window ?? this.data.span;
      this.axis = new Axis(this.data.span, span, this.tracks.frame.clientWidth).showing(span);
      this.scene = scene;
      if (scene.samples !== earlier?.samples) {
        this.showFindings([]);
        requestAnimationFrame(() => setTimeout(() => this.findStalls(scene.samples)));
      }
      for (const [end, id] of ["from", "to"].entries()) {
        const field = byId(id, HTMLInputElement);
        [field.value, field.ariaInvalid] = [time ? String(time[end] / 1e6) : "", null];
        field.placeholder = (this.data.span[end] / 1e6).toFixed(3);
      }
      byId("bands", HTMLElement).replaceChildren(...swatches(legend2(scene)));
      this.draw();
    }
    gestures(filterAt, filter, tap) {
      return {
        drag: (from, to, y, hasEnded) => {
          const time = to === void 0 ? void 0 : this.axis.between(from, to);
          if (time && hasEnded) {
            this.choose(time, filterAt(y));
          } else {
            this.mark(time ? this.scene?.samples.snap(time) : this.scene?.view.time);
          }
        },
        tap,
        move: (factor, x, to) => this.moveTo(this.axis.moved(factor, x, to)),
        chooseShown: () => this.choose(this.axis.between(0, this.axis.width), filter())
      };
    }
    choose(time, filter) {
      this.change({ ...filter, time: time && this.scene?.samples.snap(time) });
    }
    moveTo(axis) {
      this.axis = axis;
      this.draw();
      clearTimeout(this.resting);
      this.resting = setTimeout(() => {
        this.resting = void 0;
        this.change({ window: this.axis.isWhole ? void 0 : this.axis.span }, false);
      }, REST);
    }
    draw() {
      if (this.scene) {
        this.load.show(this.scene, this.axis);
        this.tracks.show(this.scene, this.axis, this.stalls);
        this.mark(this.scene.view.time);
      }
    }
    mark(time) {
      const band = byId("chosen", HTMLElement);
      const [left, right] = (time ?? [0, 0]).map(
        (it) => clamp(this.axis.place(it), -2, this.axis.width + 2)
      );
      [band.hidden, band.style.left, band.style.width] = [!time, `${left}px`, `${right - left}px`];
    }
    findStalls(samples) {
      if (this.scene?.samples === samples) {
        this.showFindings(stallsOf(this.scene));
        this.section.dataset.stalls = String(this.stalls.length);
        this.draw();
      }
    }
    showFindings(stalls) {
      const { data, scene } = this;
      this.stalls = stalls;
      const findings = stalls.map(({ thread, threads, node, time, weight }) => {
        const { process, tid } = data.threads[thread];
        const focus = scene?.tree.label[node];
        const text = `${data.labels[focus ?? 0].name}, ${amount(weight, "nanoseconds")} at ${moment(time[0])}`;
        const state = scene?.tree.states[scene.tree.state[node]];
        const who = threads.length > 1 ? `${threads.length} threads` : "";
        const more = [state, who].filter(Boolean).join(", ");
        return button("finding", `Stall? ${text}${more && ` (${more})`}`, () => {
          this.tracks.reveal(thread, scene?.tree.depth[node] ?? 0);
          this.change({
            pid: data.processes[process].pid,
            tid,
            time,
            window: widened(time, 2),
            focus,
            state: void 0
          });
        });
      });
      if (data.longest) {
        const [process, text] = data.longest;
        const { pid, life } = data.processes[process];
        findings.unshift(
          button("finding", `\u2605 ${text}`, () => this.choose(life, { pid, tid: void 0 }))
        );
        findings.push(make("span", "faint", "\u2605: on the chain"));
      }
      byId("findings", HTMLElement).replaceChildren(...findings);
    }
  };
  function widened([from, to], times) {
    return [Math.max(from - times * (to - from), 0), to + times * (to - from)];
  }

  // rperf/page/src/main.ts
  function start(data) {
    const tree = new Tree(data);
    let view = parse(location.hash);
    const change = (change2, isKept = true) => {
      const next = { ...view, ...change2 };
      const isOther = next.service !== view.service || next.pid !== view.pid || next.tid !== view.tid || next.state !== view.state || next.series !== view.series && !data.isDiff;
      const fragment = format(isOther ? { ...next, zoom: [] } : next);
      if (fragment !== format(view)) {
        history[isKept ? "pushState" : "replaceState"](null, "", fragment);
      }
      show();
    };
    const [flame, timeline] = [new Flame(change), new Timeline(data, change)];
    const prepared = /* @__PURE__ */ new Map();
    const samplesOf = (series) => {
      const samples = prepared.get(series) ?? new Samples(data, tree, series);
      prepared.set(series, samples);
      return samples;
    };
    let [filters, added] = ["", /* @__PURE__ */ new Map()];
    const weigh = (series) => {
      const now = JSON.stringify([
        view.service,
        view.pid,
        view.tid,
        view.state,
        view.time,
        view.withSleepers
      ]);
      [filters, added] = [now, now === filters ? added : /* @__PURE__ */ new Map()];
      const weights = added.get(series) ?? new Weights(tree, data, samplesOf(series), view);
      added.set(series, weights);
      return weights;
    };
    function show() {
      view = parse(location.hash);
      const series = data.series[view.series ?? -1] ?? data.series[data.isDiff ? 1 : 0];
      view.time = data.isDiff ? void 0 : view.time && samplesOf(series).snap(view.time);
      const scene = {
        data,
        tree,
        view,
        series,
        samples: samplesOf(series),
        weights: weigh(series),
        sides: data.isDiff ? [weigh(data.series[0]), weigh(data.series[1])] : void 0,
        isMatch: matches(data.labels, view.search)
      };
      showFunctions(scene, change);
      showControls(scene);
      showRelatives(scene, change);
      timeline.show(scene);
      flame.show(scene);
    }
    listen(change);
    addEventListener("hashchange", show);
    addEventListener("resize", show);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
    byId("loading", HTMLElement).remove();
    show();
  }
  addEventListener("DOMContentLoaded", () => {
    Promise.resolve().then(() => decode(byId("data", HTMLElement).textContent)).then(start, () => {
      byId("loading", HTMLElement).textContent = "This file is cut short or damaged. Copy it again, or write it again with rperf.";
    });
  });
})();
