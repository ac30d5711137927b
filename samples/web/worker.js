// Cleans a photo tile by tile, as docs/embedding.md describes.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
import { cut, readMetadata } from "./onnx-graph.js";

const TILE = 640; // without its margins; a multiple of any model's alignment
const MOST_PIXELS = 50e6;

onmessage = async ({ data: photo }) => {
  try {
    postMessage({ result: await clean(photo) });
  } catch (error) {
    postMessage({ error: error.message ?? String(error) });
  }
};

async function clean(photo) {
  const bitmap = await createImageBitmap(photo);
  const { width, height } = bitmap;
  if (width * height > MOST_PIXELS) throw new Error("this page takes 50 megapixels at most");
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d");
  context.drawImage(bitmap, 0, 0);
  const rainy = context.getImageData(0, 0, width, height).data;
  const pixel = (channel, y, x) => rainy[4 * (y * width + x) + channel] / 255;

  const response = await fetch("model.onnx");
  if (!response.ok) throw new Error("model.onnx is missing beside this page");
  const model = new Uint8Array(await response.arrayBuffer());
  const metadata = readMetadata(model);
  const shared = metadata["jddn.whole_picture"].split(",").filter(Boolean);
  const open = (inputs, outputs) =>
    ort.InferenceSession.create(cut(model, inputs, outputs), { logSeverityLevel: 3 });

  // Mist and light are estimated once, so that tiles do not differ in brightness.
  let found = {};
  if (shared.length) {
    const side = Number(metadata["jddn.overview_size"]);
    const image = tensor(3, side, side, resized(pixel, [height, width], [side, side]));
    found = await (await open(["image"], shared)).run({ image });
  }

  const local = await open(["image", ...shared], ["clean"]);
  const alignment = Number(metadata["jddn.tile_alignment"]);
  const margin = Math.ceil(metadata["jddn.tile_margin"] / alignment) * alignment;
  const tiles = spans(height, margin).flatMap((rows) => spans(width, margin).map((c) => [rows, c]));
  for (const [index, [rows, columns]] of tiles.entries()) {
    const tile = (channels, read) =>
      tensor(channels, rows.length, columns.length, (c, y, x) =>
        read(c, rows.start + y, columns.start + x));
    const feeds = { image: tile(3, pixel) };
    for (const [name, map] of Object.entries(found)) {
      const [, channels, ...size] = map.dims;
      const read = (c, y, x) => map.data[(c * size[0] + y) * size[1] + x];
      feeds[name] = size[0] === 1 ? map : tile(channels, resized(read, size, [height, width]));
    }
    const planes = (await local.run(feeds)).clean.data;
    const area = rows.length * columns.length;
    const out = context.getImageData(columns.start, rows.start, columns.length, rows.length);
    for (let i = 0; i < area; i++)
      for (let c = 0; c < 3; c++) out.data[4 * i + c] = planes[c * area + i] * 255;
    context.putImageData(out, columns.start, rows.start, columns.skip, rows.skip, TILE, TILE);
    postMessage({ progress: (index + 1) / tiles.length });
  }
  return canvas.convertToBlob({ type: "image/png" });
}

function spans(total, margin) {
  return Array.from({ length: Math.ceil(total / TILE) }, (_, n) => {
    const start = Math.max(0, n * TILE - margin);
    const length = Math.min(total, (n + 1) * TILE + margin) - start;
    return { start, length, skip: n * TILE - start };
  });
}

function tensor(channels, height, width, read) {
  const data = new Float32Array(channels * height * width);
  for (let c = 0, i = 0; c < channels; c++)
    for (let y = 0; y < height; y++) for (let x = 0; x < width; x++) data[i++] = read(c, y, x);
  return new ort.Tensor("float32", data, [1, channels, height, width]);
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
