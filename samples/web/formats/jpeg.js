import { text } from "../bytes.js";
import { kindOf, LOST } from "./blocks.js";

export const type = "image/jpeg";
export const matches = (bytes) => bytes[0] === 0xff && bytes[1] === 0xd8;

// A segment's name is its marker in hexadecimal, then the start of its body.
const KINDS = [
  ["pixels", /^[cd]/],
  ["profile", /^e2 ICC_PROFILE/],
  ["exif", /^e1 Exif/],
  ["xmp", /^e1 http:\/\/ns\.adobe\.com\//],
  ["photoshop", /^ed /],
  ["notes", /^(e0 JFIF|fe )/],
  ["obsolete", /^(e0 |e2 MPF|ec Ducky|ee Adobe)/],
  [LOST.attachment, /^e2 urn:iso/],
  [LOST.credentials, /^eb JP/],
];
const END = 0xd9;

export function split(bytes) {
  const blocks = [];
  let at = nextMarker(bytes, 2);
  while (at < bytes.length && bytes[at + 1] !== END) {
    const end = at + 2 + (bytes[at + 2] << 8) + (bytes[at + 3] ?? 0);
    const body = bytes.subarray(at + 4, end);
    const name = `${bytes[at + 1].toString(16)} ${text(body, 0, 24)}`;
    const kind = kindOf(name, KINDS);
    const next = nextMarker(bytes, end); // a scan's data lies between its segment and the next
    blocks.push({ name, kind, body, raw: bytes.subarray(at, kind === "pixels" ? next : end) });
    at = next;
  }
  const isPadding = (byte) => byte === 0 || byte === 0xff;
  if (!bytes.subarray(at + 2).every(isPadding)) blocks.push({ kind: LOST.attachment });
  return blocks;
}

function nextMarker(bytes, from) {
  for (let at = from; (at = bytes.indexOf(0xff, at)) >= 0; at++) {
    const marker = bytes[at + 1];
    const isRestart = marker >= 0xd0 && marker <= 0xd7;
    if (marker >= 0xc0 && marker < 0xff && !isRestart) return at;
  }
  return bytes.length;
}

export function describe(blocks) {
  const { body } = blocks.find(({ name }) => /^c[0-2] /.test(name));
  const channels = body[5];
  // Browsers halve the colour's resolution at any lower quality.
  return { channels, quality: channels === 3 && body[7] === body[10] ? 1 : 0.95 };
}

export function assemble(pixels, metadata) {
  const raw = [...metadata, ...pixels].map((block) => block.raw);
  return [Uint8Array.of(0xff, 0xd8), ...raw, Uint8Array.of(0xff, END)];
}
