// Draws the structure on each canvas[data-scene]. Only those in sight are animated.
(() => {
  const data = JSON.parse(document.getElementById("drawing").textContent);
  const VIEWS = { "3D": data.oblique, XZ: [0, 0], YZ: [Math.PI / 2, 0], XY: [0, Math.PI / 2] };
  const [INK, GREY, PALE, BLUE, ORANGE] = ["#1d2733", "#566270", "#b4bdc8", "#0b5fa5", "#d55e00"];
  const PERIOD_MS = 2000, MOST_NAMES = 40, SHARPNESS = Math.max(2, devicePixelRatio);
  const count = data.nodes.length / 3, crowded = count > 300;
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
    constructor(canvas) {
      this.canvas = canvas;
      this.pen = canvas.getContext("2d");
      this.scene = data.scenes[canvas.dataset.scene];
      this.look(this.scene.view);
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
      for (const button of canvas.parentNode.querySelectorAll("[data-view]")) {
        button.onclick = () => this.look(VIEWS[button.dataset.view]);
      }
    }

    rotate(right, down) {
      const tilt = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, this.view[1] + down / 120));
      this.look([this.view[0] - right / 120, tilt]);
    }

    // Fit the whole swing into the canvas, as seen from `view`.
    look(view) {
      this.view = view;
      const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
      [this.canvas.width, this.canvas.height] = [width * SHARPNESS, height * SHARPNESS];
      const rest = flatten(data.nodes, view);
      const swing = this.scene.shape ? flatten(this.scene.shape, view) : rest.map(() => [0, 0]);
      const margin = this.scene.shape ? 20 : 48;
      const spans = [0, 1].map((k) => [-1, 1].map(
        (side) => side * rest.reduce((far, at, i) => Math.max(far, side * at[k] + Math.abs(swing[i][k])), -Infinity)));
      const room = (size, [low, high]) => (size - 2 * margin) / Math.max(high - low, data.grid / 4);
      const scale = Math.min(room(width, spans[0]), room(height, spans[1]));
      const centre = [width / 2, height / 2];
      this.rest = rest.map((at) => at.map((value, k) => centre[k] + scale * (value - (spans[k][0] + spans[k][1]) / 2)));
      this.swing = swing.map((by) => by.map((value) => scale * value));
      this.draw(1);
    }

    draw(phase) {
      const { pen, rest, scene } = this;
      const moved = rest.map(([x, y], i) => [x + phase * this.swing[i][0], y + phase * this.swing[i][1]]);
      pen.setTransform(SHARPNESS, 0, 0, SHARPNESS, 0, 0);
      pen.clearRect(0, 0, this.canvas.width, this.canvas.height);
      pen.font = "12px system-ui, sans-serif";
      pen.textAlign = "center";
      pen.textBaseline = "middle";
      this.members(rest, scene.shape ? PALE : GREY, crowded ? 0.4 : 1);
      this.supports();
      if (scene.shape) this.members(moved, BLUE, crowded ? 0.6 : 1.5);
      if (!crowded || !data.edges.length) this.dots(moved, crowded ? 1 : 2.3, "#fff", scene.shape ? BLUE : GREY);
      this.dots(scene.measured.map((node) => moved[node]), scene.measured.length > 80 ? 2.6 : 4.6, ORANGE, "#fff");
      if (!scene.shape) this.sensors();
      const corner = [28, this.canvas.height / SHARPNESS - 26];
      flatten([1, 0, 0, 0, 1, 0, 0, 0, 1], this.view).forEach((along, axis) => {
        if (Math.hypot(...along) > 0.2) this.pointer(corner, along, 16, GREY, "xyz"[axis]);
      });
    }

    members(at, colour, width) {
      const { pen } = this;
      [pen.strokeStyle, pen.lineWidth] = [colour, width];
      for (let i = 0; i < data.edges.length; i += 2) {
        pen.beginPath(); // one path of thousands of crossing lines is far slower to fill
        pen.moveTo(...at[data.edges[i]]);
        pen.lineTo(...at[data.edges[i + 1]]);
        pen.stroke();
      }
    }

    dots(at, radius, fill, outline) {
      const { pen } = this;
      [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [fill, outline, 1];
      for (const [x, y] of at) {
        pen.beginPath();
        pen.arc(x, y, radius, 0, 2 * Math.PI);
        pen.fill();
        pen.stroke();
      }
    }

    supports() {
      const { pen } = this, size = data.supports.length > 30 ? 2.5 : 6;
      pen.fillStyle = GREY;
      for (const [x, y] of data.supports.map((node) => this.rest[node])) {
        pen.beginPath();
        pen.moveTo(x, y);
        pen.lineTo(x + size, y + 1.7 * size);
        pen.lineTo(x - size, y + 1.7 * size);
        pen.fill();
      }
    }

    sensors() {
      flatten(data.directions.flat(), this.view).forEach((along, sensor) => {
        const name = data.names.length > MOST_NAMES ? "" : data.names[sensor];
        this.pointer(this.rest[this.scene.measured[sensor]], along, 20, ORANGE, name);
      });
    }

    pointer([x, y], [right, down], length, colour, text) {
      const { pen } = this;
      [pen.strokeStyle, pen.lineWidth] = [colour, 1.6];
      pen.beginPath();
      pen.moveTo(x, y);
      pen.lineTo(x + length * right, y + length * down);
      pen.stroke();
      const size = Math.hypot(right, down), [across, along] = size < 0.2 ? [0, -1] : [right / size, down / size];
      const place = [x + length * right + across * (3 + pen.measureText(text).width / 2), y + length * down + 9 * along];
      [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [INK, "#f4f6f8", 3];
      pen.strokeText(text, ...place);
      pen.fillText(text, ...place);
    }
  }

  const viewers = new Map([...document.querySelectorAll("canvas[data-scene]")].map((one) => [one, new Viewer(one)]));
  const inSight = new Set(), pauses = document.querySelectorAll("[data-pause]");
  const watcher = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) inSight[isIntersecting ? "add" : "delete"](viewers.get(target));
  });
  viewers.forEach((viewer, canvas) => viewer.scene.shape && watcher.observe(canvas));

  function setMoving(wanted) {
    moving = wanted;
    pauses.forEach((button) => (button.textContent = moving ? "Pause" : "Play"));
    if (!moving) viewers.forEach((viewer) => viewer.draw(1));
  }
  pauses.forEach((button) => (button.onclick = () => setMoving(!moving)));
  setMoving(moving);

  // Paper shows each shape at its full swing.
  let wasMoving = moving;
  addEventListener("beforeprint", () => ((wasMoving = moving), setMoving(false)));
  addEventListener("afterprint", () => setMoving(wasMoving));
  addEventListener("resize", () => viewers.forEach((viewer) => viewer.look(viewer.view)));

  requestAnimationFrame(function frame(time) {
    if (moving) inSight.forEach((viewer) => viewer.draw(Math.cos((2 * Math.PI * time) / PERIOD_MS)));
    requestAnimationFrame(frame);
  });
})();
