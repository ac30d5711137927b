"""A video's tags and chapters, and what cannot be carried."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer

from jddn.media.video.source import Source

_OUTDATED = re.compile(
    r"encoder|software|major_brand|minor_version|compatible_brands|vendor_id|alpha_mode"
    r"|(duration|bps|number_of_\w+|_statistics_\w+)(-\w+)?",
    re.IGNORECASE,
)
"""Tags that describe the old encoding."""
_USUAL_IN_MP4 = re.compile(
    r"creation_time|title|artist|album(_artist)?|composer|date|comment|genre|copyright|grouping"
    r"|lyrics|description|synopsis|show|episode_id|network|keywords|track|disc|timecode"
    r"|location(-\w+)?",
    re.IGNORECASE,
)
_NO_DATE = "1970-01-01T00:00:00"
_SIDE_DATA = {
    "spherical": "its 360° projection",
    "stereo_3d": "its 3D layout",
    "dovi_conf": "its Dolby Vision metadata",
    "icc_profile": "its colour profile",
}


def tags_of(source: Source) -> dict[str, str]:
    tags = _current(source.container.metadata, source)
    return {key: value for key, value in tags.items() if not value.startswith(_NO_DATE)}


def needs_quicktime_keys(tags: dict[str, str]) -> bool:
    """Keys hold any tag, but FFmpeg then leaves out the usual atoms, which more players read."""
    return not all(map(_USUAL_IN_MP4.fullmatch, tags))


def copy(source: Source, container: OutputContainer, stream: av.VideoStream) -> None:
    container.metadata.update(tags_of(source))
    stream.metadata.update(_current(source.stream.metadata, source))
    stream.disposition = source.stream.disposition
    chapters: list[Any] = []
    for chapter in source.container.chapters():
        tick: Fraction = 1 * chapter["time_base"]
        times = (float(ticks * tick - source.start) for ticks in (chapter["start"], chapter["end"]))
        start, end = (round(min(max(0, time), float(source.duration)) / tick) for time in times)
        if start < end or chapter["start"] == chapter["end"]:
            chapters.append({**chapter, "start": start, "end": end})
    container.set_chapters(chapters)


def left_out(source: Source, codec: str) -> list[str]:
    coded = source.stream.codec_context.coded_side_data
    found = [what for kind, what in _SIDE_DATA.items() if kind in coded]
    framed = source.first.side_data
    if framed.get("DYNAMIC_HDR_PLUS"):
        found.append("its HDR10+ metadata")
    if framed.get("MASTERING_DISPLAY_METADATA") and codec not in ("h264", "hevc"):
        found.append("its HDR mastering display, which HEVC keeps")
    if "alpha_mode" in map(str.lower, source.stream.metadata):
        found.append("its transparency")
    return found


def missing_from(output: Path, tags: dict[str, str], chapters: bool) -> list[str]:
    """What a finished output turns out to lack. Muxers drop in silence what they do not know."""
    if not (tags or chapters):
        return []
    with av.open(output, container_options={"probesize": "32768"}) as written:
        kept = {key.lower() for tagged in (written, *written.streams) for key in tagged.metadata}
        lacks = ["its chapters"] if chapters and not written.chapters() else []
    if lost := [key for key in tags if not {key.lower(), key.lower().partition("-")[0]} & kept]:
        lacks.append(f"its tags {', '.join(lost[:8])}{', ...' * (len(lost) > 8)}")
    return lacks


def _current(tags: dict[str, str], source: Source) -> dict[str, str]:
    """A camera's tags can repeat its URL, password and all."""
    keys = [] if source.live else [key for key in tags if not _OUTDATED.fullmatch(key)]
    return {key: tags[key] for key in keys if not (source.start and key.lower() == "timecode")}
