// Cleans a picture tile by tile, as docs/embedding.md describes.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
import { cut, readMetadata } from "./onnx-graph.js";
import { Refusal, refuse } from "./refusal.js";

const FORMAT_VERSION = 1;
const TILE_SIDE = 1280; // with its margins; more would waste less on them, but strain a phone

export async function loadModel(path) {
  const bytes = await fetch(path.split("/").map(encodeURIComponent).join("/"))
    .then((response) => (response.ok ? response.bytes() : Promise.reject(response)))
    .catch(refuse(`The file ${path} could not be loaded. It belongs beside this page.`));
  const metadata = readMetadata(bytes);
  const [version, margin, alignment, overviewSize] =
    ["format_version", "tile_margin", "tile_alignment", "overview_size"]
      .map((key) => Number(metadata[`jddn.${key}`]));
  if (version > FORMAT_VERSION)
    throw new Refusal(`This page cleans photos, but ${path} is a video model or a newer kind.`);
  if (!(version && margin >= 0 && alignment >= 1))
    throw new Refusal(`The file ${path} is damaged, or is not from jddn-export.`);
  if (metadata["jddn.fixed_size"])
    throw new Refusal(`This page needs a model for any size, but ${path} has a fixed size.`);

  const open = (inputs, outputs) =>
    ort.InferenceSession.create(cut(bytes, inputs, outputs), { logSeverityLevel: 3 })
      .catch(refuse(`The file ${path} is damaged, or this browser cannot run it.`));
  const shared = metadata["jddn.whole_picture"].split(",").filter(Boolean);
  return {
    wholePicture: shared.length ? await open(["image"], shared) : null,
    local: await open(["image", ...shared], ["clean"]),
    overviewSize,
    alignment,
    margin: roundUp(margin, alignment),
  };
}

/** A cleaned copy of an ImageData. Its alpha stays as it is, and a grey one stays grey. */
export async function derain(model, image, onProgress) {
  const { data, width, height } = image;
  const pixel = (channel, y, x) => data[4 * (y * width + x) + channel] / 255;
  const clean = new ImageData(data.slice(), width, height);
  const grey = data.every((value, i) => i % 4 > 1 || value === data[i + 1]);

  // Mist and light are estimated once, so that tiles do not differ in brightness.
  const side = model.overviewSize;
  const found = await model.wholePicture?.run({
    image: tensor(3, side, side, resized(pixel, [height, width], [side, side])),
  });

  const tiles = spans(height, model).flatMap((rows) => spans(width, model).map((c) => [rows, c]));
  for (const [index, [rows, columns]] of tiles.entries()) {
    const feeds = { image: cutOut(image, rows, columns) };
    for (const [name, map] of Object.entries(found ?? {})) {
      const [, channels, ...size] = map.dims;
      const read = resized(reader(map), size, [height, width]);
      const uniform = map.size === channels || map.data.every((value) => value === 0);
      feeds[name] = uniform || tiles.length === 1 ? map // the graph stretches it alike
        : tensor(channels, rows.length, columns.length, (c, y, x) =>
          read(c, rows.start + y, columns.start + x));
    }
    paste((await model.local.run(feeds)).clean, clean, rows, columns, grey);
    onProgress((index + 1) / tiles.length);
  }
  return clean;
}

const roundUp = (number, multiple) => Math.ceil(number / multiple) * multiple;

/** As few tiles as cover one axis, of about one length. Each gives the pixels `from` to `to`. */
function spans(total, { margin, alignment }) {
  const inner = Math.max(1, total - 2 * margin); // the picture's own edges need no margin
  const longest = Math.max(TILE_SIDE - 2 * margin, margin);
  const step = roundUp(inner / Math.ceil(inner / longest), alignment);
  return Array.from({ length: Math.ceil(inner / step) }, (_, n) => {
    const start = n * step;
    const end = Math.min(total, start + step + 2 * margin);
    const [from, to] = [start ? start + margin : 0, end < total ? end - margin : total];
    return { start, length: end - start, from, to };
  });
}

function cutOut({ data, width }, rows, columns) {
  const planes = new Float32Array(3 * rows.length * columns.length);
  for (let c = 0, i = 0; c < 3; c++)
    for (let y = 0; y < rows.length; y++) {
      const first = 4 * ((rows.start + y) * width + columns.start) + c;
      for (let x = 0; x < columns.length; x++) planes[i++] = data[first + 4 * x] / 255;
    }
  return new ort.Tensor("float32", planes, [1, 3, rows.length, columns.length]);
}

function paste({ data: planes }, { data, width }, rows, columns, grey) {
  const area = rows.length * columns.length;
  for (let y = rows.from; y < rows.to; y++)
    for (let x = columns.from; x < columns.to; x++) {
      const i = (y - rows.start) * columns.length + x - columns.start, at = 4 * (y * width + x);
      const luma = 0.299 * planes[i] + 0.587 * planes[i + area] + 0.114 * planes[i + 2 * area];
      for (let c = 0; c < 3; c++) data[at + c] = 255 * (grey ? luma : planes[i + c * area]);
    }
}

function tensor(channels, height, width, read) {
  const data = new Float32Array(channels * height * width);
  for (let c = 0, i = 0; c < channels; c++)
    for (let y = 0; y < height; y++) for (let x = 0; x < width; x++) data[i++] = read(c, y, x);
  return new ort.Tensor("float32", data, [1, channels, height, width]);
}

function reader({ data, dims: [, , height, width] }) {
  return (c, y, x) => data[(c * height + y) * width + x];
}

/** Bilinear sampling with half-pixel centres, as the graph's Resize does it. */
function resized(read, from, to) {
  const place = (n, axis) =>
    Math.min(Math.max(((n + 0.5) * from[axis]) / to[axis] - 0.5, 0), from[axis] - 1);
  const mix = (a, b, share) => a + (b - a) * share;
  return (c, row, column) => {
    const y = place(row, 0), x = place(column, 1);
    const line = (at) => mix(read(c, at, Math.floor(x)), read(c, at, Math.ceil(x)), x % 1);
    return mix(line(Math.floor(y)), line(Math.ceil(y)), y % 1);
  };
}
