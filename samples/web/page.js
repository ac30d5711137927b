// The page only shows things. Decoding, inference and encoding happen in worker.js.

import { UNREADABLE } from "./refusal.js";

const MOST_MEGAPIXELS = 50;
const KEY_STEPS = { ArrowLeft: -5, ArrowDown: -5, ArrowRight: 5, ArrowUp: 5 };

const element = (id) => document.getElementById(id);
const probe = new Image(); // learns a picture's size without decoding it
const offered = offerModels();
let worker, chosen;

/** Without the list that add_models.py writes, the page has model.onnx alone. */
async function offerModels() {
  const listed = await fetch("models/list.json").then((list) => list.json()).catch(() => []);
  element("model").append(...listed.map(({ label, file }) => new Option(label, `models/${file}`)));
  element("choice").hidden = !listed.length;
}

async function choose(file) {
  if (!file) return;
  chosen = file;
  if (!element("progress").hidden) stop(); // a newer photo replaces one in progress
  element("status").textContent = `Cleaning ${file.name}…`;
  element("progress").removeAttribute("value");
  element("progress").hidden = false;
  element("result").hidden = true;
  await offered;
  probe.onerror = () => finish(file, UNREADABLE);
  probe.onload = () => {
    if (probe.naturalWidth * probe.naturalHeight <= MOST_MEGAPIXELS * 1e6) clean(file);
    else finish(file, `This page takes ${MOST_MEGAPIXELS} megapixels at most.`);
  };
  setSource(probe, file);
}

function clean(file) {
  worker ??= new Worker("worker.js", { type: "module" });
  worker.onerror = () =>
    fail(file, "Part of this page is missing. Run npm install in its folder, and try again.");
  worker.onmessage = ({ data }) => {
    if (data.refusal) fail(file, data.refusal);
    else if (data.after) show(file, data);
    else element("progress").value = data.progress;
  };
  worker.postMessage({ file, path: element("model").value || "model.onnx" });
}

/** A worker is otherwise kept, since it takes longer to start than a small photo to clean. */
function stop() {
  worker?.terminate();
  worker = undefined;
}

function fail(file, message) {
  stop();
  finish(file, message);
}

function finish(file, message) {
  element("status").textContent = `${file.name}: ${message}`;
  element("progress").hidden = true;
}

function show(file, { before, after, lost }) {
  setSource(element("before"), before);
  setSource(element("after"), after);
  const extension = after.type.replace("image/", "").replace("jpeg", "jpg");
  element("save").href = element("after").src;
  element("save").download = `${file.name.replace(/\.[^.]*$/, "")}-derained.${extension}`;
  element("lost").textContent = lost.length ? `Not kept: ${lost.join("; ")}.` : "";
  element("result").hidden = false;
  splitAt(50);
  finish(file, "Before is on the left, after on the right. Drag to compare.");
}

function setSource(image, blob) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
}

function splitAt(percent) {
  element("slider").value = percent; // which keeps it within bounds
  element("viewer").style.setProperty("--split", `${element("slider").value}%`);
}

element("file").onchange = ({ target }) => {
  choose(target.files[0]);
  target.value = ""; // or choosing the same file again would be no change
};
element("model").onchange = () => {
  stop();
  choose(chosen);
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  choose(event.dataTransfer.files[0]);
};
element("after").onload = () => {
  element("result").scrollIntoView({ block: "nearest" });
  element("save").scrollIntoView({ block: "nearest" }); // if the whole result does not fit
};
element("slider").oninput = ({ target }) => splitAt(target.value);
element("slider").onkeydown = (event) => {
  if (!(event.key in KEY_STEPS) || event.altKey) return;
  event.preventDefault(); // the slider's own step is a fine one, for dragging
  splitAt(event.target.valueAsNumber + KEY_STEPS[event.key]);
};
