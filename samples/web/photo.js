// The browser decodes and encodes the pixels, in the file's own colour space. Its encoders know
// nothing of profiles and metadata, so those blocks are carried over from the file.

import * as avif from "./formats/avif.js";
import { COLOURS, LOST, METADATA } from "./formats/blocks.js";
import * as jpeg from "./formats/jpeg.js";
import * as png from "./formats/png.js";
import * as webp from "./formats/webp.js";
import { updateMetadata } from "./metadata.js";
import { decode, encode, upright } from "./pixels.js";
import { refuse, UNREADABLE } from "./refusal.js";

export const readPhoto = (file) => file.bytes().then(read).catch(refuse(UNREADABLE));

async function read(bytes) {
  const format = [jpeg, png, webp, avif].find(({ matches }) => matches(bytes));
  const blocks = format?.split(bytes) ?? [];
  const { channels = 3, bits = 8, quality } = format?.describe?.(blocks) ?? {};
  // This edits `bytes` too. Browsers obey EXIF in some formats only, and now find nothing to obey.
  const orientation = updateMetadata(blocks);

  const has = (kind) => blocks.some((block) => block.kind === kind);
  const lost = Object.values(LOST).filter(has);
  if (bits > 8) lost.push(`its ${bits}-bit depth`);
  // The result is RGB, which a grey or CMYK profile does not describe.
  const toSrgb = channels === 4 || (channels === 1 && has("profile"));
  if (toSrgb) lost.push(`its ${channels === 1 ? "grey" : "CMYK"} colour space (it is now sRGB)`);
  const kept = toSrgb ? METADATA : [...METADATA, ...COLOURS];
  const metadata = blocks.filter(({ kind }) => kept.includes(kind));

  const image = await decode(bytes, { convert: toSrgb || !COLOURS.some(has) });
  return { image: upright(image, orientation), format, quality, metadata, lost };
}

/** A file like the photo's with other pixels, and phrases for what it lacks. */
export async function writePhoto({ format, quality, metadata, lost }, image) {
  const encoded = await encode(image, { type: format?.type, quality });
  if (encoded.type !== format?.type) {
    // Asked for a format that they cannot write, browsers give a PNG.
    format = png;
    metadata = await png.colourBlocks(metadata);
    lost = ["its format (it is now an 8-bit PNG), and any metadata or animation"];
  }
  const pixels = format.split(await encoded.bytes()).filter(({ kind }) => kind === "pixels");
  return { blob: new Blob(format.assemble(pixels, metadata, image), { type: format.type }), lost };
}
