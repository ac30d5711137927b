import { join, text, utf8, view } from "../bytes.js";
import { kindOf, LOST } from "./blocks.js";

export const type = "image/png";
export const matches = (bytes) => SIGNATURE.every((byte, at) => bytes[at] === byte);

const SIGNATURE = Uint8Array.of(0x89, ...utf8("PNG\r\n\x1a\n"));
const KINDS = [
  ["pixels", /IHDR|PLTE|tRNS|IDAT|IEND/],
  ["profile", /iCCP/],
  ["colour", /sRGB|gAMA|cHRM|cICP|mDCV|cLLI/],
  ["exif", /eXIf/],
  ["xmp", /iTXt/],
  ["notes", /tEXt|zTXt|pHYs|tIME|oFFs|sCAL/],
  ["obsolete", /sBIT|bKGD|hIST|sPLT|iDOT/],
  [LOST.animation, /acTL|fcTL|fdAT/],
  [LOST.credentials, /caBX/],
];

export function split(bytes) {
  const blocks = [];
  for (let at = SIGNATURE.length; at + 12 <= bytes.length && blocks.at(-1)?.name !== "IEND"; ) {
    const raw = bytes.subarray(at, (at += 12 + view(bytes).getUint32(at)));
    const name = text(raw, 4, 8);
    blocks.push({ name, kind: kindOf(name, KINDS), raw, body: raw.subarray(8, -4) });
  }
  return blocks;
}

export const describe = ([{ body }]) => ({ channels: body[9] & 2 ? 3 : 1, bits: body[8] });

export function assemble([header, ...pixels], metadata) {
  const chunks = metadata.map(({ name, body }) => chunk(name, body)); // edits spoil checksums
  return [SIGNATURE, header.raw, ...chunks, ...pixels.map((block) => block.raw)];
}

/** The blocks that say the same of the colours as a WebP's or an AVIF's do. */
export async function colourBlocks(foreign) {
  const profile = foreign.find(({ kind }) => kind === "profile");
  if (!profile) return foreign.filter(({ name }) => name === "cICP").slice(0, 1);
  const packed = new Blob([profile.body]).stream().pipeThrough(new CompressionStream("deflate"));
  return [{ name: "iCCP", body: join([utf8("ICC\0\0"), await new Response(packed).bytes()]) }];
}

function chunk(name, body) {
  const raw = join([new Uint8Array(4), utf8(name), body, new Uint8Array(4)]);
  let crc = -1;
  for (const byte of raw.subarray(4, -4)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 && 0xedb88320);
  }
  view(raw).setUint32(0, body.length);
  view(raw).setInt32(raw.length - 4, ~crc);
  return raw;
}
