import { join, text, utf8, view } from "../bytes.js";
import { kindOf, LOST } from "./blocks.js";

export const type = "image/webp";
export const matches = (bytes) => /^RIFF[^]{4}WEBP/.test(text(bytes, 0, 12));

const KINDS = [
  ["pixels", /ALPH|VP8 |VP8L/],
  ["profile", /ICCP/],
  ["exif", /EXIF/],
  ["xmp", /XMP /],
  ["obsolete", /VP8X/],
  [LOST.animation, /ANIM|ANMF/],
  [LOST.credentials, /C2PA/],
];
const FLAGS = { ICCP: 32, ALPH: 16, EXIF: 8, "XMP ": 4 };
const LOSSLESS_ALPHA = FLAGS.ALPH; // the same bit, in the fifth byte of VP8L

export function split(bytes) {
  const blocks = [];
  for (let at = 12; at + 8 <= bytes.length; ) {
    const name = text(bytes, at, at + 4);
    const body = bytes.subarray(at + 8, at + 8 + view(bytes).getUint32(at + 4, true));
    blocks.push({ name, kind: kindOf(name, KINDS), body });
    at += 8 + body.length + (body.length % 2);
  }
  return blocks;
}

/** Browsers take a quality of 1 to mean lossless. */
export function describe(blocks) {
  return { quality: blocks.some(({ name }) => name === "VP8L") ? 1 : 0.95 };
}

export function assemble(pixels, metadata, { width, height }) {
  const blocks = [
    ...metadata.filter(({ kind }) => kind === "profile"),
    ...pixels,
    ...metadata.filter(({ kind }) => kind !== "profile"),
  ];
  const header = new Uint8Array(10);
  for (const { name, body } of blocks)
    header[0] |= name === "VP8L" ? body[4] & LOSSLESS_ALPHA : (FLAGS[name] ?? 0);
  view(header).setUint16(4, width - 1, true);
  view(header).setUint16(7, height - 1, true);
  const chunks = blocks.map(({ name, body }) => chunk(name, body));
  return [chunk("RIFF", join([utf8("WEBP"), chunk("VP8X", header), ...chunks]))];
}

function chunk(name, body) {
  const raw = join([utf8(name), new Uint8Array(4), body, new Uint8Array(body.length % 2)]);
  view(raw).setUint32(4, body.length, true);
  return raw;
}
