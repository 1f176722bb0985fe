import { area, clamp, moved, ordered } from "./boxes.js";

const GRIP = 6; // screen pixels around an edge that take hold of it
const LEAST = 4; // screen pixels that a drag must cover, or it was a click

/**
 * The picture, with zoom and pan, on which boxes are drawn, moved and resized.
 * `host` has `items()`, `selected()`, `colour(name)`, `select(item)`, `create(box)`,
 * `reshape(item, box)` and `viewChanged()`. An item with a `score` is a suggestion.
 */
export class Stage {
  drawing = false; // whether a drag draws even over a box
  panning = false;
  scale = 1;
  #origin = [0, 0]; // of the picture, on the screen
  #fitted = true;
  #pointer = null;
  #drag = null;

  constructor(canvas, host) {
    Object.assign(this, { canvas, host, pen: canvas.getContext("2d") });
    new ResizeObserver(() => (this.#fitted ? this.fit() : this.paint())).observe(canvas);
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = () => this.#release();
    canvas.onpointercancel = () => this.cancel();
    canvas.onpointerleave = () => { this.#pointer = null; this.paint(); };
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -200, 200) / 500), this.#onScreen(event));
    }, { passive: false });
  }

  /** `image` may be smaller than `size`, which is the picture's own. */
  show(image, size) {
    Object.assign(this, { image, size });
    this.#drag = null;
    this.fit();
  }

  fit() {
    if (!this.size) return;
    const room = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.scale = Math.max(1e-3, Math.min(...room.map((side, i) => (side - 32) / this.size[i])));
    this.#origin = room.map((side, i) => (side - this.size[i] * this.scale) / 2);
    this.#fitted = true;
    this.#viewChanged();
  }

  zoom(factor, around = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    if (!this.size) return;
    const scale = clamp(this.scale * factor, 100 / Math.max(...this.size), 64);
    this.#origin = around.map((at, i) => at - ((at - this.#origin[i]) * scale) / this.scale);
    this.scale = scale;
    this.#fitted = false;
    this.#viewChanged();
  }

  cancel() {
    this.#drag = null;
    this.drawing = false;
    this.paint();
  }

  #viewChanged() {
    this.paint();
    this.host.viewChanged();
  }

  #onScreen(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #inPicture(point) { return point.map((at, i) => (at - this.#origin[i]) / this.scale); }
  #toScreen(box) { return box.map((at, i) => at * this.scale + this.#origin[i % 2]); }
  #snapped(point) { return this.#inPicture(point).map((at, i) => clamp(Math.round(at), 0, this.size[i])); }

  /** What a press here takes hold of: edges of the selected box, or else the smallest box. */
  #hit([x, y]) {
    const selected = this.host.selected();
    const within = (item, margin) => {
      const [left, top, right, bottom] = this.#toScreen(item.box);
      return x >= left - margin && x <= right + margin && y >= top - margin && y <= bottom + margin;
    };
    if (this.drawing) return {};
    if (selected && within(selected, GRIP)) {
      const box = this.#toScreen(selected.box), gaps = box.map((at, i) => Math.abs(at - (i % 2 ? y : x)));
      const inside = within(selected, 0), reach = (i) => (inside ? Math.min(GRIP, (box[(i % 2) + 2] - box[i % 2]) / 4) : GRIP);
      const edges = [0, 1, 2, 3].filter((i) => gaps[i] <= reach(i) && gaps[i] <= gaps[(i + 2) % 4]);
      if (edges.length) return { item: selected, edges };
    }
    return { item: this.host.items().filter((item) => within(item, 2)).sort((a, b) => area(a.box) - area(b.box))[0] };
  }

  #press(event) {
    if (!this.image) return;
    document.activeElement.blur();
    this.canvas.setPointerCapture(event.pointerId);
    const start = (this.#pointer = this.#onScreen(event));
    if (event.button || this.panning) {
      this.#drag = { start, origin: this.#origin };
    } else {
      this.#drag = { start, corner: this.#snapped(start), from: this.#inPicture(start), ...this.#hit(start) };
      this.host.select(this.#drag.item ?? null);
    }
  }

  #move(event) {
    const drag = this.#drag, point = (this.#pointer = this.#onScreen(event));
    if (drag?.origin) {
      this.#origin = drag.origin.map((at, i) => at + point[i] - drag.start[i]);
      this.#fitted = false;
    } else if (drag && (drag.box || Math.hypot(point[0] - drag.start[0], point[1] - drag.start[1]) >= LEAST)) {
      const at = this.#snapped(point);
      if (!drag.item) drag.box = ordered([...drag.corner, ...at]);
      else if (drag.edges) drag.box = ordered(drag.item.box.map((old, i) => (drag.edges.includes(i) ? at[i % 2] : old)));
      else drag.box = moved(drag.item.box, this.#inPicture(point).map((to, i) => to - drag.from[i]), this.size);
    }
    this.paint();
  }

  #release() {
    const { item, box } = this.#drag ?? {};
    this.#drag = null;
    if (box && area(box)) {
      this.drawing = false;
      if (item) this.host.reshape(item, box);
      else this.host.create(box);
    }
    this.paint();
  }

  paint() {
    const { canvas, pen } = this, ratio = devicePixelRatio;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * ratio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    pen.clearRect(0, 0, width, height);
    if (!this.image) return;
    pen.imageSmoothingEnabled = this.scale < 4; // from there on, single pixels are to be seen
    pen.drawImage(this.image, ...this.#origin, ...this.size.map((side) => side * this.scale));
    canvas.dataset.view = [this.scale, ...this.#origin];

    const drag = this.#drag, selected = this.host.selected(), hit = drag ?? (this.#pointer && this.#hit(this.#pointer));
    const items = this.host.items();
    for (const item of items) {
      const box = item === drag?.item && drag.box ? drag.box : item.box;
      this.#box(item, box, item === selected, item === hit?.item, items.length <= 30);
    }
    if (drag?.box && !drag.item) this.#box({}, drag.box, true, true, false);
    const idle = hit && !hit.item && !hit.origin && !this.panning;
    if (idle && this.#pointer) this.#crosshair();
    const slant = hit?.edges?.length === 2 && (hit.edges[1] - hit.edges[0] === 1 && hit.edges[0] !== 1 ? "nwse" : "nesw");
    const resize = hit?.edges && `${slant || (hit.edges[0] % 2 ? "ns" : "ew")}-resize`;
    canvas.style.cursor = idle ? "crosshair" : hit?.item && !this.panning ? resize || "move" : "grab";
  }

  #box(item, box, selected, hovered, named) {
    const { pen } = this, [left, top, right, bottom] = this.#toScreen(box), suggested = item.score !== undefined;
    const colour = this.host.colour(item.name), rectangle = [left, top, right - left, bottom - top];
    Object.assign(pen, { fillStyle: colour, globalAlpha: selected || hovered ? 0.18 : suggested ? 0 : 0.07 });
    pen.fillRect(...rectangle);
    Object.assign(pen, { globalAlpha: 1, lineWidth: 2, strokeStyle: "white" });
    if (suggested) pen.strokeRect(...rectangle);
    pen.setLineDash(suggested ? [7, 5] : []);
    pen.strokeStyle = colour;
    pen.strokeRect(...rectangle);
    pen.setLineDash([]);
    if (item.name && (named || selected || hovered)) {
      const text = suggested ? `${item.name}?  ${Math.round(100 * item.score)}%` : item.name + (item.difficult ? " ⚑" : "");
      Object.assign(pen, { font: "600 12px system-ui, sans-serif", textBaseline: "middle", fillStyle: suggested ? "white" : colour });
      const y = top > 20 ? top - 19 : top;
      pen.beginPath();
      pen.roundRect(left - 1, y, pen.measureText(text).width + 12, 19, [4, 4, 0, 0]);
      pen.fill();
      pen.fillStyle = suggested ? colour : "white";
      pen.fillText(text, left + 5, y + 10);
    }
    pen.fillStyle = "white";
    for (const x of selected ? [left, (left + right) / 2, right] : []) {
      for (const y of [top, (top + bottom) / 2, bottom]) {
        if (x !== left && x !== right && y !== top && y !== bottom) continue;
        pen.strokeRect(x - 3, y - 3, 6, 6);
        pen.fillRect(x - 3, y - 3, 6, 6);
      }
    }
  }

  #crosshair() {
    const { pen, canvas } = this, [x, y] = this.#pointer.map((at) => Math.floor(at) + 0.5);
    for (const [strokeStyle, dashes] of [["#0007", []], ["#fffd", [4, 4]]]) {
      Object.assign(pen, { strokeStyle, lineWidth: 1 });
      pen.setLineDash(dashes);
      pen.stroke(new Path2D(`M${x} 0V${canvas.clientHeight}M0 ${y}H${canvas.clientWidth}`));
    }
    pen.setLineDash([]);
  }
}
