// Draws each .plot as SVG at the width that it has, and again when it is resized, zoomed or printed.
const LETTER = 7.2, ROW = 13, HEADING_ROWS = 3, RIGHT = 12, REACH = 24; // pixels; REACH is from a pointer to its mark
const NARROWEST = 1e-3, LEAST_DRAG = 8;

function tag(parent, name, attributes, text = "") {
  const made = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.textContent = text;
  return made;
}

// One layer's ink through rows of x, y (and a band's second y). A row with NaN breaks a line.
function ink(parent, layer, rows, height) {
  const { kind, colour, marker, size: r } = layer, known = (row) => !row.some(Number.isNaN);
  const runs = [[]];
  for (const row of rows) known(row) ? runs.at(-1).push(row) : runs.push([]);
  const join = (run, y = 1) => run.map((row) => `${row[0]} ${row[y]}`).join(" ");
  const mark = ([x, y]) => marker == "cross" ? `M${x - r} ${y - r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`
    : marker == "ring" ? `M${x - r} ${y}a${r} ${r} 0 1 0 0 -.01z` : `M${x} ${y}h0`;
  const [path, width] = {
    Line: [(run) => `M${join(run)}h0`, layer.width],
    Band: [(run) => `M${join(run)} ${join([...run].reverse(), 2)}z`, 0.6],
    Rules: [(run) => run.map(([x]) => `M${x} 0v${height}`).join(""), 1.1],
    Points: [(run) => run.map(mark).join(""), marker == "dot" ? 2 * r : Math.min(1.5, r / 2)],
  }[kind];
  return tag(parent, "path", {
    d: runs.filter((run) => run.length).map(path).join(""), fill: kind == "Band" ? colour : "none",
    stroke: colour, "stroke-width": width, "stroke-dasharray": layer.dashed ? "5 4" : "none",
  });
}

class Plot {
  constructor(box) {
    Object.assign(this, JSON.parse(box.querySelector("script").textContent), { box, span: [0, 1], picked: null });
    [this.svg, this.tip] = [box.querySelector(".chart"), box.querySelector(".tip")];
    this.height = parseFloat(box.style.getPropertyValue("--height"));
    const shares = (steps, { grid }, sum = 0) => steps.map((step) => (step === null ? NaN : (sum += step) / grid));
    for (const layer of this.layers) {
      layer.x = shares(layer.x, this.x);
      layer.ys = [layer.y, layer.low, layer.high].filter(Boolean).map((steps) => shares(steps, this.y));
      if (!layer.label || !layer.x.some((x) => x >= 0 && x <= 1)) continue;
      const key = box.querySelector(".legend").appendChild(document.createElement("span"));
      const sample = { Line: [[0, 7], [22, 7]], Band: [[2, 3, 11], [20, 3, 11]] }[layer.kind] ?? [[11, 7]];
      ink(tag(key, "svg", { width: 22, height: 14, "aria-hidden": true }), layer, sample, 14);
      key.append(layer.label);
    }
    this.marks = this.layers
      .flatMap((layer) => (layer.notes ?? []).map((note, i) => ({ note, x: layer.x[i], y: layer.ys[0]?.[i], link: layer.links[i] })))
      .filter(({ x, y }) => x >= 0 && x <= 1 && !Number.isNaN(y))
      .sort((one, other) => one.x - other.x);
    if (this.zoom || this.marks.length) this.listen();
  }

  // Zoomed in, the vertical axis closes in on what is left in view.
  levels() {
    const [from, to] = this.span;
    let [low, high] = [1, 0];
    for (const { x, ys } of to - from < 1 && !this.y.ticks ? this.layers : []) {
      for (const y of ys) x.forEach((at, i) => {
        if (at >= from && at <= to && !Number.isNaN(y[i])) [low, high] = [Math.min(low, y[i]), Math.max(high, y[i])];
      });
    }
    const spare = Math.max(0.08 * (high - low), 0.02);
    return low < high ? [Math.max(low - spare, 0), Math.min(high + spare, 1)] : [0, 1];
  }

  // The rules' texts, each in the lowest row with room; one without is left out.
  headings() {
    const free = Array(HEADING_ROWS).fill(-Infinity);
    return this.layers
      .flatMap(({ kind, x, texts, colour }) => (kind == "Rules" ? texts : []).map((text, i) => [this.across.pixel(x[i]), text, colour]))
      .filter(([at]) => this.across.holds(at))
      .sort((one, other) => one[0] - other[0])
      .flatMap(([at, text, colour]) => {
        const half = (LETTER * (text.length + 0.8)) / 2, row = free.findIndex((start) => start <= at - half);
        return row < 0 ? [] : ((free[row] = at + half), [{ at, row, text, colour }]);
      });
  }

  draw(width = this.width) {
    if (!(this.width = width)) return;
    const { svg } = this, levels = this.levels();
    const longest = Math.max(0, ...new Scale(this.y, levels, this.height).ticks(() => 17).map(([, text]) => text.length));
    const left = (this.left = Math.min(Math.max(width < 420 ? 50 : 64, LETTER * longest + (this.y.label ? 24 : 6)), width / 2));
    const across = (this.across = new Scale(this.x, this.span, width - left - RIGHT)), headings = this.headings();
    const top = (this.top = 8 + ROW * new Set(headings.map(({ row }) => row)).size);
    const tall = this.height - top - (this.x.label ? 40 : this.x.ticks?.length === 0 ? 4 : 22), wide = across.length;
    const up = (this.up = new Scale(this.y, levels, tall));
    svg.replaceChildren();
    svg.setAttribute("viewBox", [-left, -top, width, this.height]);
    for (const [at, text] of across.ticks((text) => LETTER * text.length + 10)) {
      const half = (LETTER * text.length) / 2;
      tag(svg, "path", { class: "grid", d: `M${at} 0v${tall}` });
      tag(svg, "text", { class: "tick", x: Math.max(Math.min(at, wide + RIGHT - half), half - left), y: tall + 16 }, text);
    }
    for (const [at, text] of up.ticks(() => (this.y.ticks ? 12 : 17))) {
      tag(svg, "path", { class: "grid", d: `M0 ${tall - at}h${wide}` });
      tag(svg, "text", { class: "end", x: -6, y: tall - at + 4 }, text);
    }
    tag(svg, "rect", { class: "frame", width: wide, height: tall });
    tag(svg, "text", { x: wide / 2, y: tall + 35 }, this.x.label);
    tag(svg, "text", { x: -tall / 2, y: 13 - left, transform: "rotate(-90)" }, this.y.label);
    const inside = tag(svg, "svg", { width: wide, height: tall });
    for (const layer of this.layers) {
      const rows = layer.x.map((x, i) => [across.pixel(x), ...layer.ys.map((y) => Math.round(10 * (tall - up.pixel(y[i]))) / 10)]);
      const shown = (i) => across.holds(rows[i][0]) && !Number.isNaN(rows[i][1]);
      if (!layer.notes?.length) ink(inside, layer, layer.kind == "Points" ? rows.filter((_, i) => shown(i)) : rows, tall);
      layer.notes?.forEach((note, i) => shown(i) && tag(ink(inside, layer, [rows[i]], tall), "title", {}, note));
      if (layer.kind != "Points") continue;
      layer.texts.forEach((text, i) => shown(i) && tag(inside, "text", { x: rows[i][0], y: rows[i][1] - 8, fill: layer.colour }, text));
    }
    for (const { at, row, text, colour } of headings) tag(svg, "text", { class: "strong", x: at, y: -5 - ROW * row, fill: colour }, text);
    this.ring = tag(svg, "circle", { class: "picked screen" });
    this.sweep = tag(svg, "rect", { class: "sweep", height: tall });
    this.pick(this.picked);
  }

  // In pixels from the frame's top left corner. A rule is marked at its top.
  place({ x, y }) {
    return [this.across.pixel(x), y === undefined ? 0 : this.up.length - this.up.pixel(y)];
  }

  nearest([x, y]) {
    let [best, least] = [null, REACH];
    for (const mark of this.marks) {
      const at = this.place(mark), distance = Math.hypot(at[0] - x, mark.y === undefined ? REACH / 2 : at[1] - y);
      if (distance < least && this.across.holds(at[0])) [best, least] = [mark, distance];
    }
    return best;
  }

  // Ring a mark, and write its note beside it.
  pick(mark) {
    const { tip, ring } = this, [x, y] = mark ? this.place(mark) : [-1, 0], shown = this.across.holds(x);
    this.picked = shown ? mark : null;
    tip.textContent = shown ? mark.note + (mark.link ? " \u2192" : "") : "";
    for (const [key, value] of Object.entries({ cx: x, cy: y, r: shown ? 8 : 0 })) ring.setAttribute(key, value);
    this.svg.style.cursor = this.picked?.link ? "pointer" : "";
    if (!shown) return;
    tip.style.left = 0;
    const origin = this.svg.getBoundingClientRect().top - this.box.getBoundingClientRect().top + this.top;
    tip.style.left = `${Math.max(0, Math.min(this.left + x - tip.offsetWidth / 2, this.width - tip.offsetWidth))}px`;
    tip.style.top = `${origin + y + (y > tip.offsetHeight ? -13 - tip.offsetHeight : 13)}px`;
  }

  // Show `size` of the whole axis, with `share` of it at `where` across the frame.
  show(size, share, where = 0.5) {
    size = Math.min(Math.max(size, NARROWEST), 1);
    const from = Math.min(Math.max(share - where * size, 0), 1 - size);
    this.span = [from, from + size];
    this.draw();
  }

  // True if the key means something here.
  press(key) {
    const [from, to] = this.span, size = to - from, middle = (from + to) / 2, { marks, picked } = this;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const view = { "+": [size / 2, picked?.x ?? middle], "-": [2 * size, middle], 0: [1, 0.5],
      PageUp: [size, middle - size / 2], PageDown: [size, middle + size / 2] }[key == "=" ? "+" : key];
    if (step && marks.length) {
      const next = picked ? marks[marks.indexOf(picked) + step] ?? picked
        : (step > 0 ? marks.find(({ x }) => x >= from) : marks.findLast(({ x }) => x <= to)) ?? marks[0];
      if (next.x < from || next.x > to) this.show(size, next.x);
      this.pick(next);
    } else if (view && this.zoom) this.show(...view);
    else if (key == "Enter" && picked?.link) location.href = picked.link;
    else if (key == "Escape" && picked) this.pick(null);
    else return false;
    return true;
  }

  listen() {
    const { svg } = this, size = () => this.span[1] - this.span[0];
    const shareAt = (x) => this.span[0] + (size() * x) / this.across.length;
    const pointer = ({ clientX, clientY }, { left, top } = svg.getBoundingClientRect()) =>
      [Math.max(0, Math.min(clientX - left - this.left, this.across.length)), clientY - top - this.top];
    let start = null;
    const swept = (x) => (this.zoom && start !== null && Math.abs(x - start) >= LEAST_DRAG ? Math.abs(x - start) : 0);
    svg.tabIndex = 0;
    svg.setAttribute("role", "application");
    svg.setAttribute("aria-description", "Arrow keys step through the marks" + (this.zoom ? "; plus and minus zoom." : "."));
    svg.onpointerdown = (event) => event.button || ((start = pointer(event)[0]), svg.setPointerCapture(event.pointerId));
    svg.onpointermove = (event) => {
      const at = pointer(event);
      if (start === null) return event.pointerType == "mouse" && this.pick(this.nearest(at));
      this.sweep.setAttribute("x", Math.min(start, at[0]));
      this.sweep.setAttribute("width", swept(at[0]));
    };
    svg.onpointerup = (event) => {
      if (start === null) return;
      const at = pointer(event), length = swept(at[0]), mark = this.nearest(at);
      if (length) this.show((size() * length) / this.across.length, shareAt((start + at[0]) / 2));
      else if (mark?.link && mark == this.picked) location.href = mark.link; // a finger's first tap only shows the note
      else this.pick(mark);
      start = null;
    };
    svg.onpointercancel = () => ((start = null), this.sweep.setAttribute("width", 0));
    svg.onpointerleave = (event) => event.pointerType == "mouse" && this.pick(null);
    svg.onkeydown = (event) => event.ctrlKey || event.metaKey || event.altKey || !this.press(event.key) || event.preventDefault();
    svg.ondblclick = () => this.press("0");
    svg.onwheel = (event) => {
      if (!event.ctrlKey || !this.zoom) return; // a plain wheel scrolls the page
      const [x] = pointer(event);
      event.preventDefault();
      this.show(size() * 1.01 ** Math.max(-40, Math.min(event.deltaY, 40)), shareAt(x), x / this.across.length);
    };
    for (const button of this.box.querySelectorAll("[data-key]")) button.onclick = () => this.press(button.dataset.key);
  }
}

const plots = [...document.querySelectorAll(".plot")].map((box) => new Plot(box));
function fitPlots() {
  const widths = plots.map(({ box }) => box.clientWidth); // all measured before any is drawn, for one layout
  plots.forEach((plot, i) => widths[i] == plot.width || plot.draw(widths[i]));
}
fitPlots();
const resized = new ResizeObserver(() => matchMedia("print").matches || fitPlots());
plots.forEach(({ svg }) => resized.observe(svg));
addEventListener("beforeprint", () => plots.forEach((plot) => plot.draw(+plot.box.dataset.width)));
addEventListener("afterprint", fitPlots);
