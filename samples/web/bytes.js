export const view = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** One character for each byte, so that a place in the text is the same place in the bytes. */
export const text = (bytes, start, end) =>
  new TextDecoder("latin1").decode(bytes.subarray(start, end));

export const utf8 = (string) => new TextEncoder().encode(string);

export function join(parts) {
  const joined = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  parts.reduce((at, part) => (joined.set(part, at), at + part.length), 0);
  return joined;
}
