"""Video files and streams. Needs the `video` extra."""
