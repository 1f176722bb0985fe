// Everything around the picture, drawn afresh from the editor and the server's status.
import { $, element } from "./dom.js";
import { say } from "./words.js";

export function showEditor(editor, strip) {
  const { sheet, name } = editor, index = strip.indexOf(name), trouble = sheet?.trouble;
  $("name").textContent = name ?? "";
  $("place").textContent = index < 0 ? "" : `${index + 1} / ${strip.pictures.length}`;
  Object.assign($("blank"), { hidden: Boolean(sheet), textContent: editor.error ?? say("none") });
  Object.assign($("notes"), { hidden: !sheet?.notes.length, textContent: sheet?.notes.join("\n") ?? "" });
  $("undo").disabled = !sheet?.canUndo;
  $("redo").disabled = !sheet?.canRedo;
  $("draw").ariaPressed = editor.stage.drawing;
  $("difficult").disabled = !sheet?.hasDifficult || !editor.selected();
  $("difficult").ariaPressed = Boolean(editor.selected()?.difficult);
  $("background").disabled = !sheet?.canBeBackground;
  $("background").ariaPressed = Boolean(sheet?.state.background);
  const acceptable = sheet ? editor.undisputed.length : 0;
  Object.assign($("accept"), { hidden: !acceptable, textContent: say("acceptAll", acceptable) });

  const state = trouble ? "unsaved" : sheet?.unsaved ? "saving" : sheet?.labelled ? "saved" : null;
  Object.assign($("saved"), { className: trouble ? "bad" : "", textContent: state ? say(state) : "" });
  const conflict = trouble?.status === 409;
  [$("trouble").hidden, $("retry").hidden, $("mine").hidden] = [!trouble, conflict, !conflict];
  $("cause").textContent = conflict ? say("conflict") : say("failed", trouble?.message);
  $("theirs").textContent = say(conflict ? "theirs" : "discard");

  strip.mark(name, sheet?.boxes.length, sheet?.labelled);
  $("classes").replaceChildren(...editor.classes.map((own, i) => {
    const key = i < 10 && element("kbd", { textContent: (i + 1) % 10 });
    return row(editor, own, own === editor.current && "chosen", () => editor.choose(own), key);
  }));
  const rows = editor.items().map((item) => boxRow(editor, item));
  const empty = element("p", { className: "faint row", textContent: say(sheet?.state.background ? "isBackground" : "noBoxes") });
  $("boxes").replaceChildren(...(rows.length || !sheet ? rows : [empty]));
}

export function showStatus(status, ordering) {
  const { training } = status, running = training.state === "running";
  document.title = `${status.folder} · onelook`;
  $("language").textContent = say("language");
  $("folder").textContent = status.folder;
  $("done").value = status.labelled / status.total;
  $("tally").textContent = say("tally", status.labelled.toLocaleString(), status.total.toLocaleString());
  const scanning = ordering && status.scanned < status.total && say("scanning", status.scanned, status.total);
  Object.assign($("working"), { hidden: !status.surveying && !scanning, textContent: scanning || say("surveying") });
  for (const option of $("order").options) option.disabled = option.value !== "name" && !status.model;

  const options = [...$("show").options].slice(4);
  status.classes.forEach((name, i) => {
    Object.assign(options[i] ?? $("show").appendChild(new Option()), { value: `class/${name}`, text: say("withClass", name) });
  });
  const messages = {
    idle: () => say(status.model ? "hasModel" : "noModel"),
    running: () => say("running"),
    done: () => say("done", training.train, training.ap50.toFixed(2), training.run),
    failed: () => training.message,
  };
  Object.assign($("training"), { className: training.state === "failed" ? "bad" : "faint", textContent: messages[training.state]() });
  Object.assign($("progress"), { hidden: !running, value: training.progress ?? 0 });
  Object.assign($("train"), { textContent: say(running ? "cancel" : "train"), disabled: !running && !status.labelled });
  $("time").disabled = running;
}

function row(editor, name, kind, onclick, ...more) {
  const swatch = element("i");
  swatch.style.color = editor.colour(name);
  return element("div", { className: `row ${kind || ""}`, onclick }, swatch, element("span", { textContent: name, title: name }), ...more);
}

function boxRow(editor, item) {
  const suggested = item.score !== undefined;
  const button = (word, textContent) => element("button", {
    className: word, textContent, title: say(word),
    onclick: (event) => { event.stopPropagation(); editor[word](item); },
  });
  const detail = suggested ? `${Math.round(100 * item.score)}%` : item.difficult ? say("difficult") : "";
  const kind = `${suggested ? "suggested" : "own"} ${item === editor.selected() ? "chosen" : ""}`;
  const more = [element("small", { textContent: detail }), suggested && button("accept", "✓"), button("remove", "✕")];
  return row(editor, item.name, kind, () => editor.select(item), ...more);
}
