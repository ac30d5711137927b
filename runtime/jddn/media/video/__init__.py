"""Video files and streams. All but `containers` and `piped` need the `video` extra.

A `Source` decodes timed frames from `inputs` or a `Camera`, `pipeline.run` takes them through a
processor, and a `Sink` encodes the results beside the source's other tracks.
"""
