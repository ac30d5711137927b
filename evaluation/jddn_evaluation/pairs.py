"""Finding rainy pictures and their clean counterparts, in the layouts that the field uses."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from jddn.errors import JddnError
from jddn.media import pictures
from jddn.media.video.containers import is_video

_FOLDER_PAIRS = (
    ("rainy", "clean"),
    ("rain", "norain"),
    ("rainy_image", "ground_truth"),
    ("input", "target"),
)


@dataclass(frozen=True)
class Pair:
    name: str
    rainy: Path
    clean: Path


def list_pictures(folder: Path, pattern: str = "**/*", videos: bool = False) -> list[Path]:
    return sorted(
        path
        for path in folder.glob(pattern)
        if (path.suffix.lower() in pictures.READABLE or (videos and is_video(path)))
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def has_pairs(folder: Path, videos: bool = False) -> bool:
    return all(_sides(folder, videos))


def find_pairs(folder: Path, videos: bool = False, check_sizes: bool = True) -> list[Pair]:
    """Every pair in `folder`. Anything unmatched, ambiguous or unequal in size is an error."""
    if not folder.is_dir():
        raise JddnError(f"{folder} is not a folder")
    rainy, clean = _sides(folder, videos)
    if not rainy:
        layouts = ", ".join(f"{a}/ + {b}/" for a, b in _FOLDER_PAIRS)
        raise JddnError(f"no pairs in {folder}: expected {layouts}, or rain-N + norain-N files")
    candidates = defaultdict(list)
    for name, path in clean:
        candidates[name].append(path)

    pairs, problems = [], []
    for name, path in rainy:
        # Rain1400 numbers the variants of one background: 1_14 belongs to 1.
        matches = candidates.get(name) or candidates.get(re.sub(r"_\d+$", "", name), [])
        if len(matches) != 1:
            problems.append(f"{path} has {len(matches) or 'no'} clean counterparts")
            continue
        pairs.append(Pair(name, path, matches[0]))
    used = {pair.clean for pair in pairs}
    problems += [f"{path} has no rainy counterpart" for _, path in clean if path not in used]
    _refuse(problems)
    if check_sizes:
        stills = [pair for pair in pairs if not (is_video(pair.rainy) or is_video(pair.clean))]
        refuse_unequal_sizes(stills, pictures.measure)
    return pairs


def refuse_unequal_sizes(pairs: Iterable[Pair], measure: Callable[[Path], tuple[int, ...]]) -> None:
    problems = []
    for pair in pairs:
        first, second = ("{1}×{0}".format(*measure(path)) for path in (pair.rainy, pair.clean))
        if first != second:
            problems.append(f"{pair.rainy} is {first} but {pair.clean} is {second}")
    _refuse(problems)


def _refuse(problems: list[str]) -> None:
    if problems:
        more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
        raise JddnError("; ".join(problems[:5]) + more)


def _sides(folder: Path, videos: bool) -> tuple[list[tuple[str, Path]], list[tuple[str, Path]]]:
    children = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    for rainy, clean in _FOLDER_PAIRS:
        if rainy in children and clean in children:
            return named_pictures(children[rainy], videos), named_pictures(children[clean], videos)

    def prefixed(where: Path, prefix: str) -> list[tuple[str, Path]]:
        paths = list_pictures(where, "*", videos)
        return _named(where, (path for path in paths if path.name.lower().startswith(prefix)))

    return prefixed(children.get("rainy", folder), "rain-"), prefixed(folder, "norain-")


def named_pictures(folder: Path, videos: bool = False) -> list[tuple[str, Path]]:
    """The pictures below `folder`, each with the name that it shares with its counterparts."""
    return _named(folder, list_pictures(folder, videos=videos))


def _named(folder: Path, paths: Iterable[Path]) -> list[tuple[str, Path]]:
    def name(path: Path) -> str:
        stem = re.sub(r"(?i)^(no)?rain-", "", path.stem)
        return (path.parent.relative_to(folder) / stem).as_posix()

    return [(name(path), path) for path in paths]
