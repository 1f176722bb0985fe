import { colourOf } from "../colours.js";
import { area, iou, moved } from "./boxes.js";
import { $ } from "./dom.js";
import { ask, picture } from "./server.js";
import { Sheet } from "./sheet.js";
import { Stage } from "./stage.js";

const SIDE = 1400, FULL = 16384; // pixels of a picture as first shown, and when zoomed in on
const SAME_OBJECT = 0.5; // IoU

/** The open picture, and all that can be done to it. `changed` is called after each change. */
export class Editor {
  name = null;
  sheet = null; // null while a picture cannot be opened
  error = null;
  classes = [];
  current = null; // the class of the next box
  #selected = null;
  #picked = false; // whether the user selected it, rather than just drew it
  #suggestions = [];
  #sheets = new Map(); // those with a history
  #turn = 0;

  constructor(changed) {
    this.changed = () => { this.stage.paint(); changed(); };
    this.stage = new Stage(document.querySelector("canvas"), this);
  }

  /** Stays where it is if the present picture's edits could not be saved. */
  async open(name, discard = false) {
    const turn = ++this.#turn;
    if (!discard && this.sheet && !(await this.sheet.flush())) return false;
    const [labels, image] = await Promise.allSettled(name ? [ask("labels", { name }), picture(name, SIDE)] : []);
    if (turn !== this.#turn || (!discard && this.sheet?.unsaved && !(await this.sheet.flush()))) return false;
    if (this.sheet?.canUndo || this.sheet?.canRedo) this.#sheets.set(this.name, this.sheet);
    if (discard) this.#sheets.delete(name);
    const known = this.#sheets.get(name), error = (labels?.reason ?? image?.reason)?.message;
    const fresh = name && !error && known?.version !== labels.value.version;
    Object.assign(this, { name, error, sheet: fresh ? new Sheet(name, labels.value, this.changed) : error ? null : known });
    [this.#selected, this.#suggestions] = [null, []];
    this.learn(this.sheet?.boxes.map((box) => box.name) ?? []);
    this.stage.show(this.sheet && image.value, this.sheet?.size);
    this.changed();
    return true;
  }

  prefetch(name) { if (name) picture(name, SIDE); }

  async suggest() {
    const { sheet } = this;
    const found = sheet ? await ask("suggestions", { name: sheet.name }).catch(() => []) : [];
    if (sheet !== this.sheet) return;
    this.#suggestions = found.map((item) => ({ ...item, box: item.box.map(Math.round) })).filter(({ box }) => area(box));
    this.changed();
  }

  /** Classes only ever join at the end, so that a digit keeps its meaning. */
  learn(names) {
    this.classes = [...new Set([...this.classes, ...names])];
    this.current ??= this.classes[0];
  }

  /** Those that no box of their class already covers. */
  get suggestions() {
    const covers = (own, item) => own.name === item.name && iou(own.box, item.box) >= SAME_OBJECT;
    return this.#suggestions.filter((item) => !this.sheet.boxes.some((own) => covers(own, item)));
  }

  /** Those that "accept all" takes: not one that gives an existing box another class. */
  get undisputed() {
    return this.suggestions.filter((item) => !this.sheet.boxes.some((own) => iou(own.box, item.box) >= 0.7));
  }

  items() { return this.sheet ? [...this.sheet.boxes, ...this.suggestions] : []; }
  selected() { return this.items().includes(this.#selected) ? this.#selected : null; }
  select(item) { [this.#selected, this.#picked] = [item, true]; this.changed(); }

  colour(name = this.current) {
    const index = this.classes.indexOf(name);
    return index < 0 && name ? "#667085" : colourOf(Math.max(0, index));
  }

  async viewChanged() {
    const { stage, sheet } = this;
    $("fit").textContent = `${Math.round(100 * stage.scale)}%`;
    const blurred = sheet && stage.image.width < Math.min(sheet.size[0], (sheet.size[0] * stage.scale) / 1.3);
    const sharp = blurred && (await picture(sheet.name, FULL).catch(() => null));
    if (sharp && sheet === this.sheet) {
      stage.image = sharp;
      stage.paint();
    }
  }

  async create(box) {
    if (!this.current) this.choose(await askName());
    if (this.current) this.#add([{ name: this.current, box }]);
  }

  reshape(item, box) { this.#change(item, { box }); }
  nudge(shift) { if (this.selected()) this.reshape(this.#selected, moved(this.#selected.box, shift, this.sheet.size)); }
  toggleDifficult() { if (this.sheet?.hasDifficult) this.#change(this.selected(), { difficult: !this.#selected?.difficult }); }
  toggleBackground() { if (this.sheet?.canBeBackground) this.sheet.edit([], !this.sheet.state.background); }

  choose(name, also = this.#picked && this.selected()) {
    if (!name) return;
    this.learn([name]);
    this.current = name;
    if (also && also.name !== name) this.#change(also, { name });
    this.changed();
  }

  remove(item = this.selected()) {
    if (this.sheet?.boxes.includes(item)) this.sheet.edit(this.sheet.boxes.filter((own) => own !== item));
    this.#suggestions = this.#suggestions.filter((own) => own !== item);
    this.changed();
  }

  /** One that disputes a box's class gives the box its class. */
  accept(item = this.selected()) {
    if (!this.suggestions.includes(item)) return;
    if (this.undisputed.includes(item)) return this.#add([item]);
    const [rival] = [...this.sheet.boxes].sort((a, b) => iou(b.box, item.box) - iou(a.box, item.box));
    this.#change(rival, { name: item.name });
  }

  acceptAll() { if (this.sheet && this.undisputed.length) this.#add(this.undisputed); }

  #add(items) {
    const added = items.map(({ name, box, difficult = false }) => ({ name, box, difficult, row: null }));
    this.learn(added.map((item) => item.name));
    [this.#selected, this.#picked] = [added.length === 1 ? added[0] : null, false];
    this.sheet.edit([...this.sheet.boxes, ...added]);
  }

  /** A suggestion that is changed stays a suggestion. */
  #change(item, changes) {
    if (!item) return;
    const swapped = (items) => items.map((own) => (own === item ? this.#selected : own));
    this.#selected = { ...item, ...changes };
    this.learn(item.score === undefined ? [this.#selected.name] : []);
    this.#suggestions = swapped(this.#suggestions);
    if (this.sheet.boxes.includes(item)) this.sheet.edit(swapped(this.sheet.boxes));
    this.changed();
  }
}

export const tidy = (name) => name.trim().replace(/\s+/g, " ");

function askName() {
  const dialog = $("naming"), input = dialog.querySelector("input");
  dialog.returnValue = input.value = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue && tidy(input.value))));
}
