// Makes metadata true of an upright, cleaned picture. Edits are in place, so all else stays exact.

import { text, utf8, view } from "./bytes.js";

const TAG = {
  width: 0x100, height: 0x101, orientation: 0x112, thumbnail: 0x201, thumbnailLength: 0x202,
  exif: 0x8769, exifWidth: 0xa002, exifHeight: 0xa003,
};
const SHORT = 3;
const UNUSED_PHOTOSHOP_RESOURCE = 0x1387;

/** Gives the EXIF orientation that the blocks had. */
export function updateMetadata(blocks) {
  const bodies = (kind) => blocks.filter((block) => block.kind === kind).map((block) => block.body);
  const [orientation = 1] = bodies("exif").map(updateExif);
  if (orientation !== 1) bodies("xmp").forEach(resetXmpOrientation);
  bodies("photoshop").forEach(erasePhotoshopThumbnail);
  return orientation;
}

function updateExif(body) {
  const tiff = body.subarray(text(body, 0, 4) === "Exif" ? 6 : 0);
  const numbers = view(tiff);
  const little = text(tiff, 0, 2) === "II";
  const short = (at) => numbers.getUint16(at, little);
  const long = (at) => numbers.getUint32(at, little);
  const value = (entry) => entry && (short(entry + 2) === SHORT ? short : long)(entry + 8);
  const directory = (at) => {
    const entries = { next: at + 2 + 12 * short(at) };
    for (let entry = at + 2; entry < entries.next; entry += 12) entries[short(entry)] = entry;
    return entries;
  };
  const swapValues = (entries, a, b) => {
    if (!entries[a] || !entries[b]) return;
    const valueOfA = tiff.slice(entries[a] + 2, entries[a] + 12);
    tiff.copyWithin(entries[a] + 2, entries[b] + 2, entries[b] + 12).set(valueOfA, entries[b] + 2);
  };

  let orientation = 1;
  try {
    const main = directory(long(4));
    const entry = main[TAG.orientation];
    if (value(entry) >= 2 && value(entry) <= 8) {
      orientation = value(entry);
      numbers.setUint16(entry + 2, SHORT, little);
      numbers.setUint16(entry + 8, 1, little);
    }
    if (orientation > 4) {
      swapValues(main, TAG.width, TAG.height);
      if (main[TAG.exif])
        swapValues(directory(value(main[TAG.exif])), TAG.exifWidth, TAG.exifHeight);
    }
    const second = long(main.next); // the thumbnail's directory
    numbers.setUint32(main.next, 0);
    const entries = second ? directory(second) : {};
    const start = value(entries[TAG.thumbnail]);
    if (start && numbers.getUint16(start) === 0xffd8)
      tiff.fill(0, start, start + value(entries[TAG.thumbnailLength]));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error; // editors leave offsets that lead nowhere
  }
  return orientation;
}

function resetXmpOrientation(body) {
  for (const { index } of text(body).matchAll(/(?<=tiff:Orientation(=["']|>))[2-8]/g))
    body.set(utf8("1"), index);
}

function erasePhotoshopThumbnail(body) {
  for (const { index } of text(body).matchAll(/8BIM\x04[\x09\x0c]\0\0[^]{4}/g)) {
    view(body).setUint16(index + 4, UNUSED_PHOTOSHOP_RESOURCE);
    body.fill(0, index + 12, index + 12 + view(body).getUint32(index + 8));
  }
}
