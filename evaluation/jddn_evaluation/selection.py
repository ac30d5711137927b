"""Taking a little of a large set, or of a large picture."""

from collections.abc import Sequence

from jddn.arrays import Array


def spread[T](items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, from all along the sequence."""
    count = min(count, len(items))
    return [items[n * len(items) // count] for n in range(count)]


def middle(picture: Array, height: int, width: int) -> Array:
    top, left = max(0, (picture.shape[0] - height) // 2), max(0, (picture.shape[1] - width) // 2)
    return picture[top : top + height, left : left + width]
