import { $ } from "./dom.js";
import { Editor, tidy } from "./editor.js";
import { showEditor, showStatus } from "./panels.js";
import { ask } from "./server.js";
import { Strip } from "./strip.js";
import { translate } from "./words.js";

const strip = new Strip($("strip"), open);
const editor = new Editor(() => showEditor(editor, strip));
const { stage } = editor;
let status, wanted; // the server's; the picture that is open or on its way

async function open(name, discard = false) {
  wanted = name;
  if (!(await editor.open(name, discard))) {
    if (editor.sheet?.trouble) wanted = editor.name;
    return;
  }
  history.replaceState(null, "", `#${encodeURIComponent(name ?? "")}`);
  if (status.model) editor.suggest();
  const index = strip.indexOf(name);
  for (const step of [1, 2, -1]) editor.prefetch(strip.pictures[index + step]?.[0]);
}

function step(by) {
  const next = strip.pictures[strip.indexOf(wanted) + by];
  if (next) open(next[0]);
}

/** The list stays as it is between these calls, so that a picture does not leave it as it is edited. */
async function list(fromTheTop) {
  const [show, kind = ""] = $("show").value.split(/\/(.*)/s);
  strip.set(await ask("pictures", { show, kind, order: $("order").value }));
  if (fromTheTop) $("strip").scrollTop = 0;
  if (fromTheTop || !editor.name) await open(strip.pictures[0]?.[0] ?? null);
  editor.changed();
}

async function refresh() {
  const before = status, ordering = $("order").value !== "name";
  status = await ask("status");
  const known = editor.classes.length;
  editor.learn(status.classes);
  showStatus(status, ordering);
  if (!before) return;
  if (editor.classes.length > known) editor.changed();
  if (status.model !== before.model) editor.suggest();
  const scanned = ordering && status.scanned === status.total && before.scanned < status.total;
  if (scanned || (before.surveying && !status.surveying) || (ordering && status.model !== before.model)) {
    await list(scanned && !editor.sheet?.canUndo);
  }
}

async function train() {
  await editor.sheet?.flush();
  try {
    await ask("training", { time: $("time").value }, status.training.state === "running" ? "DELETE" : "POST");
    await refresh();
  } catch (error) {
    alert(error.message);
  }
}

const toggleDrawing = () => { stage.drawing = !stage.drawing; editor.select(null); };
const BUTTONS = {
  previous: () => step(-1),
  next: () => step(1),
  draw: toggleDrawing,
  undo: () => editor.sheet?.undo(),
  redo: () => editor.sheet?.redo(),
  fit: () => stage.fit(),
  difficult: () => editor.toggleDifficult(),
  background: () => editor.toggleBackground(),
  accept: () => editor.acceptAll(),
  retry: () => editor.sheet.flush(),
  mine: () => editor.sheet.overwrite(),
  theirs: () => open(editor.name, true),
  help: () => $("keys").showModal(),
  language: () => { translate(true); editor.changed(); refresh(); },
  train,
};
const KEYS = {
  a: BUTTONS.previous, d: BUTTONS.next, w: toggleDrawing, f: BUTTONS.fit, "?": BUTTONS.help, "？": BUTTONS.help,
  h: BUTTONS.difficult, b: BUTTONS.background,
  "ctrl z": BUTTONS.undo, "ctrl y": BUTTONS.redo, "ctrl shift z": BUTTONS.redo, "ctrl s": () => editor.sheet?.flush(),
  delete: () => editor.remove(), backspace: () => editor.remove(),
  enter: () => editor.accept(), "shift enter": BUTTONS.accept,
  escape: () => { stage.cancel(); editor.select(null); },
  "+": () => stage.zoom(1.25), "=": () => stage.zoom(1.25), "-": () => stage.zoom(0.8),
  arrowleft: () => editor.nudge([-1, 0]), arrowright: () => editor.nudge([1, 0]),
  arrowup: () => editor.nudge([0, -1]), arrowdown: () => editor.nudge([0, 1]),
  " ": () => { stage.panning = true; stage.paint(); },
  ...Object.fromEntries([..."1234567890"].map((digit, i) => [digit, () => editor.choose(editor.classes[i])])),
};

document.onkeydown = (event) => {
  const pressing = event.target.matches("button") && ["Enter", " "].includes(event.key);
  if (pressing || event.altKey || event.target.closest("input, select, dialog")) return;
  // With a Chinese or Russian input method on, only the key's place says which it is.
  const own = /^[ -~]$|^(?!Process)\w\w+$|？/.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const key = own.toLowerCase(), control = event.ctrlKey || event.metaKey ? "ctrl " : "";
  const act = (event.shiftKey && KEYS[`${control}shift ${key}`]) || KEYS[control + key];
  if (!act) return;
  event.preventDefault();
  act();
};
document.onkeyup = window.onblur = () => { stage.panning = false; };
window.onbeforeunload = (event) => { if (editor.sheet?.unsaved) event.preventDefault(); };
for (const [id, act] of Object.entries(BUTTONS)) {
  $(id).onclick = (event) => { if (event.detail) $(id).blur(); act(); };
}
$("show").onchange = $("order").onchange = async (event) => {
  event.target.blur();
  await list(true);
  // The server may have work to do first, and its end is then to be noticed.
  Object.assign(status, { surveying: $("show").value === "problems", scanned: 0 });
};
$("add").onsubmit = (event) => {
  event.preventDefault();
  editor.choose(tidy($("new-class").value), null);
  $("new-class").value = "";
  $("new-class").blur();
};

translate();
const [pictures] = await Promise.all([ask("pictures"), refresh()]);
const last = decodeURIComponent(location.hash.slice(1));
strip.set(pictures);
await open(strip.indexOf(last) < 0 ? pictures[0][0] : last);
await ask("survey", {}, "POST");
status.surveying = true;
for (;;) {
  await refresh().catch(() => {});
  await new Promise((resolve) => setTimeout(resolve, 500));
}
