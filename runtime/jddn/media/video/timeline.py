"""One rising clock for all tracks, across joined recordings and lost connections."""

from collections.abc import Callable, Collection, Iterable, Iterator
from fractions import Fraction
from typing import Any

import av

type Packet = av.Packet[Any]

_LONGEST_GAP = 10
"""In seconds. A shorter step forwards is lost data, whose gap stays."""
_JITTER = Fraction(1, 8)
_LONGEST_HOLD = 2
_MOST_HELD = 2000


def seconds(packet: Packet, ticks: int | None) -> Fraction | None:
    return None if ticks is None else ticks * packet.time_base


def shown_at(packet: Packet) -> Fraction | None:
    return seconds(packet, packet.dts if packet.pts is None else packet.pts)


def length(packet: Packet) -> Fraction:
    return seconds(packet, packet.duration) or Fraction()


def shift(packet: Packet, by: Fraction) -> None:
    ticks = round(by / packet.time_base)
    packet.pts = None if packet.pts is None else packet.pts + ticks
    packet.dts = None if packet.dts is None else packet.dts + ticks


class Timeline:
    """Shifts packets' times. All tracks get the same shift, so they stay in step."""

    def __init__(self, zero: Fraction, may_jump: bool, on_join: Callable[[Fraction], None]) -> None:
        self._shift, self._may_jump, self._on_join = -zero, may_jump, on_join
        # By track: the last time as read and as shifted, and where the track ends so far.
        self._read: dict[int, Fraction] = {}
        self._last: dict[int, Fraction] = {}
        self._ends: dict[int, Fraction] = {}

    def follow(
        self, packets: Iterable[Packet], video: int, audio: Collection[int]
    ) -> Iterator[Packet]:
        """After a jump, packets are held until every track shows where it starts again.

        A further call counts as a jump.
        """
        tracks = {video, *audio}
        held: list[Packet] = []
        jumped: dict[int, Fraction] = {}  # where each track starts again
        restarted = bool(self._ends)

        def release() -> Iterator[Packet]:
            nonlocal restarted
            if video in jumped and video in self._ends:
                self._join(held, video)
            for packet in held:
                yield from self._placed(packet, video, audio)
            held.clear()
            jumped.clear()
            restarted = False

        self._read.clear()
        for packet in packets:
            track = packet.stream_index
            jumps = self._may_jump and track in tracks and self._jumps(packet, track == video)
            if jumps and track in jumped:
                yield from release()
            if not (jumps or restarted or track in jumped):
                yield from self._placed(packet, video, audio)
                continue
            held.append(packet)
            time = shown_at(packet)
            waited = 0 if time is None else time - jumped.setdefault(track, time)
            if jumped.keys() >= tracks or waited > _LONGEST_HOLD or len(held) > _MOST_HELD:
                yield from release()
        yield from release()

    def _jumps(self, packet: Packet, is_video: bool) -> bool:
        if (time := seconds(packet, packet.dts)) is None:
            return False
        before = self._read.get(packet.stream_index, time)
        self._read[packet.stream_index] = time
        if time > before + _LONGEST_GAP:
            return self._far_ahead(time + self._shift)  # the other tracks may have gone on
        return time < before - (0 if is_video else _JITTER)

    def _far_ahead(self, time: Fraction) -> bool:
        return time > max(self._ends.values(), default=time) + _LONGEST_GAP

    def _join(self, held: list[Packet], video: int) -> None:
        """The least shift with which no track overlaps itself."""
        before = self._shift
        self._shift = max(
            self._ends[packet.stream_index] - time
            for packet in held
            if packet.stream_index in self._ends and (time := shown_at(packet)) is not None
        )
        if abs(self._shift - before) > _JITTER:
            self._on_join(self._ends[video])

    def _placed(self, packet: Packet, video: int, audio: Collection[int]) -> Iterator[Packet]:
        track = packet.stream_index
        if packet.size:
            shift(packet, self._shift)
        if packet.size and (track == video or track in audio):
            time = shown_at(packet)
            end = self._ends.get(track, self._shift if time is None else time)
            if track in audio:
                behind = time is not None and time <= self._last.get(track, time - 1)
                if self._may_jump and behind and time is not None and time > end - 1:
                    return  # segments overlap a little, which would add up
                # Sound whose own time cannot be right follows on from what came before.
                if time is None or behind or (self._may_jump and self._far_ahead(time)):
                    time = end
                packet.pts = packet.dts = round(time / packet.time_base)
                self._last[track] = time
            self._ends[track] = max(end, (end if time is None else time) + length(packet))
        yield packet
