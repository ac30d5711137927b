// Browsers cannot write AVIF or HEIC, so only what their boxes say of the colours is read.

import { text, view } from "../bytes.js";

export const matches = (bytes) => text(bytes, 4, 8) === "ftyp";

const HEADER_LENGTHS = { meta: 12, iprp: 8, ipco: 8 }; // of the boxes that lead to `colr`
const SRGB_PRIMARIES = [1, 2]; // 2 is "unspecified"
const HDR_TRANSFERS = [16, 18];

export function split(bytes) {
  const blocks = [];
  for (let at = 0; at + 8 <= bytes.length; ) {
    const name = text(bytes, at + 4, at + 8);
    const length = view(bytes).getUint32(at);
    if (length < 8) break; // only the pixels' box states its length in another way
    if (name === "colr") blocks.push(...colour(bytes.subarray(at + 8, at + length)));
    at += HEADER_LENGTHS[name] ?? length;
  }
  return blocks;
}

function colour(box) {
  if (text(box, 0, 4) !== "nclx")
    return text(box, 20, 24) === "RGB " ? [{ kind: "profile", body: box.subarray(4) }] : [];
  const [primaries, transfer] = [box[5], box[7]];
  if (SRGB_PRIMARIES.includes(primaries) && !HDR_TRANSFERS.includes(transfer)) return [];
  return [{ name: "cICP", kind: "colour", body: Uint8Array.of(primaries, transfer, 0, 1) }];
}
