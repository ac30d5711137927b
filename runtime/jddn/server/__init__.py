"""The HTTP server of `jddn-serve`. Needs the `serve` extra."""
