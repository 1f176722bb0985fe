import { colourOf } from "./colours.js";

const $ = (id) => document.getElementById(id);

async function ask(path, options = {}) {
  const headers = $("token") ? { Authorization: `Bearer ${$("token").value}` } : {};
  const response = await fetch(path, { ...options, headers });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

async function detect(file) {
  if (!file) return;
  $("status").className = "faint";
  $("status").textContent = "Looking…";
  try {
    const { classes } = await ask("model");
    const start = performance.now();
    const answer = await ask("detect", { method: "POST", body: file });
    $("status").textContent = `${answer.detections.length} found in ${Math.round(performance.now() - start)} ms`;
    // The server reads kinds of picture that a browser may not, such as HEIC.
    show(await createImageBitmap(file).catch(() => null), answer, classes);
  } catch (error) {
    $("result").hidden = true;
    $("status").className = "bad";
    $("status").textContent = error.message;
  }
}

function show(image, { width, height, detections }, classes) {
  const canvas = $("picture"), pen = canvas.getContext("2d"), unit = (width + height) / 1100;
  Object.assign(canvas, { width, height });
  if (image) pen.drawImage(image, 0, 0, width, height);
  Object.assign(pen, { lineWidth: 2 * unit, font: `${14 * unit}px system-ui`, textBaseline: "top" });
  $("rows").replaceChildren();
  for (const { name, score, box } of [...detections].reverse()) { // the best on top
    const [left, top, right, bottom] = box, text = `${name} ${score.toFixed(2)}`;
    pen.strokeStyle = pen.fillStyle = colourOf(classes.indexOf(name));
    pen.strokeRect(left, top, right - left, bottom - top);
    const y = Math.max(0, top - 19 * unit);
    pen.fillRect(left - unit, y, pen.measureText(text).width + 8 * unit, 19 * unit);
    pen.fillStyle = "white";
    pen.fillText(text, left + 3 * unit, y + 3 * unit);
    const row = $("rows").insertRow(0);
    for (const cell of [name, score.toFixed(3), box.map(Math.round).join(", ")]) row.insertCell().textContent = cell;
  }
  $("result").hidden = false;
}

$("file").onchange = (event) => detect(event.target.files[0]);
document.onpaste = (event) => detect(event.clipboardData.files[0]);
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    $("drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop") detect(event.dataTransfer.files[0]);
  });
}
