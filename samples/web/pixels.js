// Between files and ImageData. A 2D canvas multiplies colours by alpha, which loses those under
// transparent pixels, so pictures with any go round it.

/** With `convert`, the colours are sRGB. Without, they are the numbers that the file holds. */
export async function decode(bytes, { convert }) {
  const bitmap = await createImageBitmap(new Blob([bytes]), {
    colorSpaceConversion: convert ? "default" : "none",
    premultiplyAlpha: "none",
  });
  const context = new OffscreenCanvas(bitmap.width, bitmap.height)
    .getContext("2d", { willReadFrequently: true });
  context.drawImage(bitmap, 0, 0);
  const image = context.getImageData(0, 0, bitmap.width, bitmap.height);
  const opaque = image.data.every((value, i) => i % 4 < 3 || value === 255);
  return opaque ? image : unmultiplied(bitmap);
}

async function unmultiplied(bitmap) {
  const frame = new VideoFrame(bitmap, { timestamp: 0 });
  const image = new ImageData(frame.visibleRect.width, frame.visibleRect.height);
  const { data } = image;
  await frame.copyTo(data); // asking for RGBA would multiply them after all
  if (frame.format.startsWith("BGR"))
    for (let i = 0; i < data.length; i += 4) [data[i], data[i + 2]] = [data[i + 2], data[i]];
  const { rotation = 0, flip } = frame; // of an AVIF, which says so outside EXIF
  frame.close();
  return upright(image, (flip ? [2, 5, 4, 7] : [1, 6, 3, 8])[rotation / 90]);
}

export async function encode(image, options) {
  const canvas = new OffscreenCanvas(image.width, image.height);
  const bitmap = await createImageBitmap(image, { premultiplyAlpha: "none" });
  canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
  return canvas.convertToBlob(options);
}

/** The picture as an EXIF orientation says to show it. */
export function upright(image, orientation) {
  if (orientation === 1) return image;
  const { width, height } = image;
  const transposed = orientation > 4;
  const mirrored = [2, 3, 7, 8].includes(orientation);
  const flipped = [3, 4, 6, 7].includes(orientation);
  const turned = transposed ? new ImageData(height, width) : new ImageData(width, height);
  const [from, to] = [image, turned].map(({ data }) => new Uint32Array(data.buffer));
  for (let y = 0; y < height; y++)
    for (let x = 0; x < width; x++)
      to[transposed ? x * height + y : y * width + x] =
        from[(flipped ? height - 1 - y : y) * width + (mirrored ? width - 1 - x : x)];
  return turned;
}
