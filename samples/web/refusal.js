/** An error whose message is written for the user. The page shows no other kind. */
export class Refusal extends Error {}

/** A `catch` handler that puts a sentence in the place of a library's error. */
export const refuse = (message) => (cause) => {
  throw new Refusal(message, { cause });
};

export const UNREADABLE =
  "This file is damaged, or is not a picture that this browser reads. Few read HEIC or TIFF.";
