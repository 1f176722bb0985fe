import { ask } from "./server.js";

/** One picture's boxes, their history, and their way to the disk. Suggestions are no part of it. */
export class Sheet {
  #past = [];
  #future = [];
  #dirty = false;
  #saving = null;
  trouble = null; // the error of a save that failed

  constructor(name, { size, boxes, text, version, file, notes }, changed) {
    Object.assign(this, { name, size, text, version, notes, changed });
    this.hasDifficult = file.toLowerCase().endsWith(".xml");
    this.state = { boxes, background: text !== null && !boxes.length };
  }

  get boxes() { return this.state.boxes; }
  get labelled() { return this.boxes.length > 0 || this.state.background; }
  /** One key never removes boxes, whether they are shown or could not be. */
  get canBeBackground() { return !this.boxes.length && !this.notes.length; }
  get canUndo() { return this.#past.length > 0; }
  get canRedo() { return this.#future.length > 0; }
  get unsaved() { return this.#dirty || this.#saving !== null; }

  edit(boxes, background = this.text !== null && !boxes.length) {
    this.#past.push(this.state);
    this.#future = [];
    this.#become({ boxes, background });
  }

  undo() { this.#travel(this.#past, this.#future); }
  redo() { this.#travel(this.#future, this.#past); }

  /** Saves what is not yet saved, one request at a time. Gives whether all is on the disk. */
  async flush() {
    if (this.#dirty) this.#saving ??= this.#save();
    await this.#saving;
    return !this.#dirty;
  }

  /** After a conflict, at the user's word. */
  async overwrite() {
    this.version = (await ask("labels", { name: this.name })).version;
    await this.flush();
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.state);
    this.#become(from.pop());
  }

  #become(state) {
    this.state = state;
    this.#dirty = true;
    this.flush();
    this.changed();
  }

  async #save() {
    try {
      while (this.#dirty) {
        this.#dirty = false;
        // Edits are made against the text as first opened, so an undone delete gets all its fields back.
        const edit = { text: this.text, version: this.version, ...this.state };
        this.version = (await ask("labels", { name: this.name }, "PUT", edit)).version;
      }
      this.trouble = null;
    } catch (error) {
      this.#dirty = true;
      this.trouble = error;
    }
    this.#saving = null;
    this.changed();
  }
}
