// The page only shows things. Decoding, inference and encoding happen in worker.js.

const element = (id) => document.getElementById(id);
let worker;

function clean(photo) {
  if (!photo) return;
  worker?.terminate(); // a newer photo replaces one in progress
  worker = new Worker("worker.js", { type: "module" });
  worker.onerror = () => finish("The worker did not start. Has `npm install` been run?");
  worker.onmessage = ({ data }) => {
    if (data.error) finish(`${photo.name}: ${data.error}`);
    else if (data.result) show(photo, data.result);
    else element("progress").value = data.progress;
  };
  worker.postMessage(photo);
  element("status").textContent = `Cleaning ${photo.name}…`;
  element("progress").removeAttribute("value");
  element("progress").hidden = false;
  element("result").hidden = true;
}

function finish(message) {
  worker.terminate();
  element("status").textContent = message;
  element("progress").hidden = true;
}

function show(photo, result) {
  for (const [id, blob] of [["before", photo], ["after", result]]) {
    URL.revokeObjectURL(element(id).src);
    element(id).src = URL.createObjectURL(blob);
  }
  element("save").href = element("after").src;
  element("save").download = `${photo.name.replace(/\.[^.]*$/, "")}-derained.png`;
  element("result").hidden = false;
  finish(`${photo.name}: before on the left, after on the right. Drag to compare.`);
}

element("file").onchange = (event) => clean(event.target.files[0]);
element("slider").oninput = (event) =>
  element("viewer").style.setProperty("--split", `${event.target.value}%`);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  clean(event.dataTransfer.files[0]);
};
