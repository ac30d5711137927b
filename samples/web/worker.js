// Takes a file and a model's path, and gives back progress, then the result or a refusal.

import { derain, loadModel } from "./derain.js";
import { readPhoto, writePhoto } from "./photo.js";
import { Refusal } from "./refusal.js";
import { fillBlankPixels } from "./transparency.js";

const UNEXPECTED = "Cleaning failed, perhaps for lack of memory. Try a smaller photo.";
let loading; // the page starts a new worker for another model

onmessage = async ({ data: { file, path } }) => {
  try {
    const [photo, model] = await Promise.all([readPhoto(file), (loading ??= loadModel(path))]);
    // Written as the result is, since browsers differ in how they turn and colour the file itself.
    const before = await writePhoto(photo, photo.image);
    fillBlankPixels(photo.image);
    const clean = await derain(model, photo.image, (progress) => postMessage({ progress }));
    const after = await writePhoto(photo, clean);
    postMessage({ before: before.blob, after: after.blob, lost: after.lost });
  } catch (error) {
    console.error(error);
    postMessage({ refusal: error instanceof Refusal ? error.message : UNEXPECTED });
  }
};
