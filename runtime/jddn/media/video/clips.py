"""A video file's frames as arrays, for code that only looks at them."""

from jddn.jobs.video import read_frames

__all__ = ["read_frames"]
