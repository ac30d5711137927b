// A format's `split` gives a file as blocks: { name, kind, body }, with `raw` if the framing is
// needed too. The kind is "pixels", one of the lists below, or "obsolete" if the block means
// nothing once the pixels are encoded anew. `assemble` gives the parts of a file from blocks.

export const COLOURS = ["profile", "colour"];
export const METADATA = ["exif", "xmp", "photoshop", "notes"];

export const LOST = {
  animation: "its animation, apart from the first frame",
  attachment: "its attachments, such as an HDR gain map or a motion clip",
  credentials: "its content credentials",
  unknown: "private data from the camera or editor",
};

/** From a table of kinds and the patterns of their names. */
export const kindOf = (name, table) =>
  table.find(([, pattern]) => pattern.test(name))?.[0] ?? LOST.unknown;
