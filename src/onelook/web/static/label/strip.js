import { element } from "./dom.js";
import { address } from "./server.js";

const ROW = 98, COLUMNS = 2; // pixels; tiles

/** Thumbnails of any number of pictures. Only those in view exist. */
export class Strip {
  pictures = []; // each [name, boxes or null, labelled]
  #tiles = new Map();
  #open = null;

  constructor(scroller, pick) {
    Object.assign(this, { scroller, pick, holder: scroller.firstElementChild });
    scroller.onscroll = () => this.#fill();
    new ResizeObserver(() => this.#fill()).observe(scroller);
  }

  indexOf(name) { return this.pictures.findIndex(([own]) => own === name); }

  set(pictures) {
    this.pictures = pictures;
    this.holder.style.height = `${Math.ceil(pictures.length / COLUMNS) * ROW}px`;
    this.#fill();
  }

  /** Marks the open picture, with its present boxes. */
  mark(name, boxes, labelled) {
    const index = this.indexOf(name), top = Math.floor(index / COLUMNS) * ROW, { scroller } = this;
    if (index >= 0 && boxes !== undefined) this.pictures[index] = [name, boxes, labelled];
    if (index >= 0 && name !== this.#open) {
      scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW - scroller.clientHeight));
    }
    this.#open = name;
    this.#fill();
  }

  #fill() {
    const first = Math.floor(this.scroller.scrollTop / ROW) * COLUMNS, tiles = new Map();
    const shown = this.pictures.slice(first, first + (Math.ceil(this.scroller.clientHeight / ROW) + 1) * COLUMNS);
    shown.forEach(([name, boxes, labelled], i) => {
      const tile = this.#tiles.get(name) ?? this.holder.appendChild(this.#tile(name));
      Object.assign(tile.style, { top: `${Math.floor((first + i) / COLUMNS) * ROW}px`, left: `${(i % COLUMNS) * 50}%` });
      tile.classList.toggle("open", name === this.#open);
      Object.assign(tile.lastChild, { hidden: !labelled, textContent: boxes ?? "✓" });
      tiles.set(name, tile);
    });
    for (const [name, tile] of this.#tiles) if (!tiles.has(name)) tile.remove();
    this.#tiles = tiles;
  }

  #tile(name) {
    const image = element("img", { alt: "", draggable: false, fetchPriority: "low" });
    // Not for those that are only scrolled past, and after the open picture has had its turn.
    setTimeout(() => image.isConnected && (image.src = address("picture", { name, side: 200 })), 120);
    const caption = element("small", { textContent: name.split("/").pop() });
    return element("div", { className: "tile", title: name, onclick: () => this.pick(name) }, image, caption, element("b"));
  }
}
