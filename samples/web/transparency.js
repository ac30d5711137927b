// The network sees no alpha, only the colours that are stored under it.

/** Where an editor has blanked those colours, continue the visible ones instead, in place. */
export function fillBlankPixels(image) {
  const { data } = image;
  const counts = new Uint32Array(16 ** 3); // of hidden pixels, by rough colour
  for (let i = 0; i < data.length; i += 4)
    if (!data[i + 3]) counts[((data[i] >> 4) << 8) | (data[i + 1] & 0xf0) | (data[i + 2] >> 4)]++;
  if (2 * Math.max(...counts) > counts.reduce((sum, count) => sum + count)) fill(image);
}

/** Pull-push: halve the picture until it has no holes, then fill each size from the one below. */
function fill({ data, width, height }) {
  if (width * height === 1) return;
  const half = new ImageData(Math.ceil(width / 2), Math.ceil(height / 2));
  const counts = new Uint8Array(half.width * half.height);
  const eachPixel = (visit) => {
    for (let y = 0; y < height; y++)
      for (let x = 0; x < width; x++) visit(4 * (y * width + x), (y >> 1) * half.width + (x >> 1));
  };
  eachPixel((i, cell) => {
    if (!data[i + 3]) return;
    const count = ++counts[cell];
    for (let c = 0; c < 3; c++)
      half.data[4 * cell + c] += (data[i + c] - half.data[4 * cell + c]) / count;
    half.data[4 * cell + 3] = 255;
  });
  fill(half);
  eachPixel((i, cell) => {
    if (!data[i + 3]) for (let c = 0; c < 3; c++) data[i + c] = half.data[4 * cell + c];
  });
}
