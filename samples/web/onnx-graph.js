// Just enough protobuf to read an ONNX file's metadata and cut its graph.
// The numbers are those of the fields in onnx.proto.

import { join, utf8 } from "./bytes.js";

const MODEL = { graph: 7, metadata: 14 };
const GRAPH = { node: 1, input: 11, output: 12, valueInfo: 13 };
const NODE = { input: 1, output: 2 };
const FLOAT_TENSOR = Uint8Array.of(0x0a, 2, 0x08, 1);

function parse(bytes) {
  const fields = [];
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      if (!(bytes[at++] & 128)) return value;
    }
  };
  while (at < bytes.length) {
    const start = at;
    const tag = varint();
    const value = varint(); // these messages hold only integers and fields with a length
    const body = bytes.subarray(at, (at += (tag & 7) === 2 ? value : 0));
    fields.push({ number: tag >> 3, body, raw: bytes.subarray(start, at) });
  }
  return fields;
}

const bodies = (bytes, number) =>
  parse(bytes).filter((f) => f.number === number).map((f) => f.body);
const texts = (bytes, number) => bodies(bytes, number).map((b) => new TextDecoder().decode(b));
const without = (bytes, numbers) =>
  parse(bytes).filter((f) => !numbers.includes(f.number)).map((f) => f.raw);

function field(number, ...parts) {
  const body = join(parts);
  const varint = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
  return join([[(number << 3) | 2, ...varint(body.length)], body]);
}

export function readMetadata(model) {
  const entries = bodies(model, MODEL.metadata);
  return Object.fromEntries(entries.map((entry) => [texts(entry, 1)[0], texts(entry, 2)[0] ?? ""]));
}

/** The model that computes the tensors named in `outputs` from those in `inputs`. */
export function cut(model, inputs, outputs) {
  const [graph] = bodies(model, MODEL.graph);
  const wanted = new Set(outputs);
  const nodes = bodies(graph, GRAPH.node).reverse().filter((node) => {
    const needed = texts(node, NODE.output).some((n) => wanted.has(n) && !inputs.includes(n));
    if (needed) texts(node, NODE.input).forEach((name) => wanted.add(name));
    return needed;
  });
  const declare = (number) => (name) => field(number, field(1, utf8(name)), field(2, FLOAT_TENSOR));
  return join([
    ...without(model, [MODEL.graph]),
    field(
      MODEL.graph,
      ...nodes.reverse().map((node) => field(GRAPH.node, node)),
      ...without(graph, Object.values(GRAPH)),
      ...inputs.map(declare(GRAPH.input)),
      ...outputs.map(declare(GRAPH.output)),
    ),
  ]);
}
