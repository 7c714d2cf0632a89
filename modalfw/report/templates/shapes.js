// Draws the structure of each .viewer. Only those in sight are animated.
const [INK, GREY, PALE, BLUE, ORANGE, PURPLE, RED] = ["#1d2733", "#566270", "#b4bdc8", "#0b5fa5", "#d55e00", "#a23d8c", "#c4122f"];
const PERIOD_MS = 2000, SHARPNESS = Math.max(2, devicePixelRatio), TEXT = 13;
const structures = {}, viewers = new Map(), inSight = new Set();
let moving = !matchMedia("(prefers-reduced-motion: reduce)").matches;

// Rows of x, y, z to rows of right, down.
function flatten(values, [turn, tilt]) {
  const [c, s, flat] = [Math.cos(turn), Math.sin(turn), []];
  for (let i = 0; i < values.length; i += 3) {
    const depth = c * values[i + 1] - s * values[i];
    flat.push([c * values[i] + s * values[i + 1], -depth * Math.sin(tilt) - values[i + 2] * Math.cos(tilt)]);
  }
  return flat;
}

class Viewer {
  constructor(figure, view) {
    const canvas = figure.querySelector("canvas"), name = figure.dataset.structure;
    Object.assign(this, { figure, canvas, pen: canvas.getContext("2d") });
    this.structure = structures[name] ??= JSON.parse(document.getElementById(name).textContent);
    this.scene = JSON.parse(figure.querySelector("script").textContent);
    this.view = view ?? this.scene.view;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.grip = event;
    };
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      this.rotate(event.clientX - this.grip.clientX, event.clientY - this.grip.clientY);
      this.grip = event;
    };
    canvas.ondblclick = () => this.look(this.scene.view);
    canvas.onkeydown = (event) => {
      const step = { ArrowLeft: [-12, 0], ArrowRight: [12, 0], ArrowUp: [0, -12], ArrowDown: [0, 12] }[event.key];
      if (!step) return;
      event.preventDefault();
      this.rotate(...step);
    };
    const views = { "3D": this.structure.oblique, XZ: [0, 0], YZ: [Math.PI / 2, 0], XY: [0, Math.PI / 2] };
    figure.querySelector(".controls").onclick = ({ target: { dataset } }) => {
      if (dataset.view) this.look(views[dataset.view]);
      if ("pause" in dataset) setMoving(!moving);
      if ("enlarge" in dataset) figure.closest("dialog") ? figure.closest("dialog").close() : this.enlarge();
    };
    viewers.set(canvas, this);
    resized.observe(canvas);
    if (this.scene.shapes.length) watcher.observe(canvas);
  }

  // A copy that fills the window, until Escape or its button closes it.
  enlarge() {
    const dialog = document.body.appendChild(document.createElement("dialog")), copy = this.figure.cloneNode(true);
    dialog.ariaLabel = dialog.appendChild(document.createElement("h3")).textContent = this.canvas.ariaLabel;
    dialog.append(copy);
    copy.querySelector("[data-enlarge]").textContent = "Close";
    dialog.showModal();
    const large = new Viewer(copy, this.view);
    large.look();
    dialog.onclose = () => {
      [resized, watcher].forEach((observer) => observer.unobserve(large.canvas));
      viewers.delete(large.canvas);
      inSight.delete(large);
      dialog.remove();
    };
  }

  rotate(right, down) {
    const tilt = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, this.view[1] + down / 120));
    this.look([this.view[0] - right / 120, tilt]);
  }

  // Fit the whole swing into the canvas, as seen from `view`.
  look(view = this.view) {
    const { canvas, scene, structure } = this, size = [canvas.clientWidth, canvas.clientHeight];
    if (!size[0]) return;
    Object.assign(this, { view, size });
    [canvas.width, canvas.height] = size.map((pixels) => pixels * SHARPNESS);
    const rest = flatten(structure.nodes, view), swings = scene.shapes.map((shape) => flatten(shape, view));
    const margin = scene.sensors.length ? 44 : 22;
    const spans = [0, 1].map((k) => [-1, 1].map((side) => side * rest.reduce(
      (far, at, i) => Math.max(far, side * at[k] + Math.max(0, ...swings.map((swing) => Math.abs(swing[i][k])))), -Infinity)));
    const scale = Math.min(...spans.map(([low, high], k) => (size[k] - 2 * margin) / Math.max(high - low, structure.grid / 4)));
    const placed = (at) => at.map((value, k) => size[k] / 2 + scale * (value - (spans[k][0] + spans[k][1]) / 2));
    this.rest = rest.map(placed);
    this.swings = swings.map((swing) => swing.map((by) => by.map((value) => scale * value)));
    this.place = flatten(scene.place ?? [], view).map(placed);
    this.draw(1);
  }

  draw(phase) {
    const { pen, rest, scene, structure } = this;
    if (!rest) return;
    const moved = this.swings.map((swing) => rest.map(([x, y], i) => [x + phase * swing[i][0], y + phase * swing[i][1]]));
    const [front = rest] = moved, crowded = rest.length > 300;
    pen.setTransform(SHARPNESS, 0, 0, SHARPNESS, 0, 0);
    pen.clearRect(0, 0, ...this.size);
    Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    scene.shading?.forEach((share, node) =>
      share > 0.05 && this.dots([rest[node]], (crowded ? 6 : 13) * Math.sqrt(share), `rgb(246 178 107 / ${share})`, "#0000"));
    this.members(rest, moved.length ? PALE : GREY, crowded ? 0.4 : 1);
    this.supports();
    moved.forEach((at, second) => {
      pen.setLineDash(second ? [6, 3] : []);
      this.members(at, second ? PURPLE : BLUE, crowded ? 0.6 : 1.5);
      pen.setLineDash([]);
      if (second && !structure.edges.length) this.dots(at, crowded ? 1 : 2.3, PURPLE, PURPLE);
    });
    if (!crowded || !structure.edges.length) this.dots(front, crowded ? 1 : 2.3, "#fff", moved.length ? BLUE : GREY);
    this.dots(scene.measured.map((node) => front[node]), scene.measured.length > 80 ? 2.6 : 4.6, ORANGE, "#fff");
    this.dots(this.place, 13, "#c4122f22", RED, 3);
    const corner = [28, this.size[1] - 26];
    flatten([1, 0, 0, 0, 1, 0, 0, 0, 1], this.view).forEach(([right, down], axis) => {
      const length = Math.hypot(right, down), far = 16 + 8 / length;
      if (length < 0.2) return;
      this.line(corner, [corner[0] + 16 * right, corner[1] + 16 * down], GREY, 1.6);
      this.write("xyz"[axis], [corner[0] + far * right, corner[1] + far * down]);
    });
    this.sensors(front);
  }

  line(from, to, colour, width) {
    const { pen } = this;
    [pen.strokeStyle, pen.lineWidth] = [colour, width];
    pen.beginPath(); // one path of thousands of crossing lines is far slower to fill
    pen.moveTo(...from);
    pen.lineTo(...to);
    pen.stroke();
  }

  members(at, colour, width) {
    const { edges } = this.structure;
    for (let i = 0; i < edges.length; i += 2) this.line(at[edges[i]], at[edges[i + 1]], colour, width);
  }

  dots(at, radius, fill, outline, width = 1) {
    const { pen } = this;
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [fill, outline, width];
    for (const [x, y] of at) {
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }

  supports() {
    const { pen, structure: { supports } } = this, size = supports.length > 30 ? 2.5 : 6;
    pen.fillStyle = GREY;
    for (const [x, y] of supports.map((node) => this.rest[node])) {
      pen.beginPath();
      pen.moveTo(x, y);
      pen.lineTo(x + size, y + 1.7 * size);
      pen.lineTo(x - size, y + 1.7 * size);
      pen.fill();
    }
  }

  // A node's names share a label, in the nearest free spot beside an arrow. One that finds none is counted, not written.
  sensors(at) {
    const { pen, size } = this, nodes = new Map(), taken = [], labels = [];
    for (const [name, node, direction] of this.scene.sensors) {
      const [along] = flatten(direction, this.view), tip = at[node].map((start, k) => start + 20 * along[k]);
      this.line(at[node], tip, ORANGE, 1.6);
      taken.push([...at[node], 5, 5]);
      const { names } = nodes.get(node) ?? nodes.set(node, { names: [], along, tip }).get(node);
      const stem = names[0]?.match(/^.* /)?.[0]; // "node 3 +x, +y"
      names.push(stem && name.startsWith(stem) ? name.slice(stem.length) : name);
    }
    const free = (box) => [0, 1].every((k) => box[k] >= box[k + 2] && box[k] + box[k + 2] <= size[k])
      && taken.every((other) => [0, 1].some((k) => Math.abs(box[k] - other[k]) >= box[k + 2] + other[k + 2]));
    for (const [node, { names, along: [right, down], tip }] of nodes) {
      const text = names.map((name) => (name.length > 28 ? `${name.slice(0, 13)}\u2026${name.slice(-14)}` : name)).join(", ");
      const half = [pen.measureText(text).width / 2 + 2, TEXT / 2];
      const ahead = Math.hypot(right, down) < 0.2 ? -Math.PI / 2 : Math.atan2(down, right);
      const beside = (from, gap, angle) => {
        const way = [Math.cos(angle), Math.sin(angle)], edge = Math.min(...way.map((part, k) => half[k] / Math.abs(part)));
        return [from, [...from.map((start, k) => start + (gap + edge) * way[k]), ...half]];
      };
      const around = [2, 14, 28, 42, 70].flatMap((gap) => [0, 1, -1, 2, -2, 3, -3, 4].map((eighths) => [tip, gap, ahead + (eighths * Math.PI) / 4]));
      const [from, spot] = [around[0], [at[node], 8, Math.PI], [at[node], 8, 0], ...around]
        .map((place) => beside(...place)).find(([, box]) => free(box)) ?? [];
      if (!spot) continue;
      taken.push(spot);
      labels.push([text, spot.slice(0, 2)]);
      this.line(from, from.map((value, k) => Math.max(spot[k] - half[k], Math.min(value, spot[k] + half[k]))), ORANGE, 0.6);
    }
    labels.forEach((label) => this.write(...label));
    const unnamed = nodes.size - labels.length, hint = this.figure.querySelector(".controls span");
    if (nodes.size) hint.textContent = unnamed ? `No room for ${unnamed} of the labels` : "Drag to turn";
  }

  write(text, at) {
    const { pen } = this;
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [INK, "#f4f6f8", 3];
    pen.strokeText(text, ...at);
    pen.fillText(text, ...at);
  }
}

const resized = new ResizeObserver((changes) => changes.forEach(({ target }) => viewers.get(target).look()));
const watcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) inSight[isIntersecting ? "add" : "delete"](viewers.get(target));
});
document.querySelectorAll(".viewer").forEach((figure) => new Viewer(figure));

function setMoving(wanted) {
  moving = wanted;
  document.querySelectorAll("[data-pause]").forEach((button) => (button.textContent = moving ? "Pause" : "Play"));
  if (!moving) viewers.forEach((viewer) => (viewer.rest ? viewer.draw(1) : viewer.look()));
}
setMoving(moving);

// Paper shows each shape at its full swing.
let wasMoving = moving;
addEventListener("beforeprint", () => ((wasMoving = moving), setMoving(false)));
addEventListener("afterprint", () => setMoving(wasMoving));

requestAnimationFrame(function frame(time) {
  if (moving) inSight.forEach((viewer) => viewer?.draw(Math.cos((2 * Math.PI * time) / PERIOD_MS)));
  requestAnimationFrame(frame);
});
