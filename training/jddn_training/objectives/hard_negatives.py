"""Dry patches that the network harmed, kept to be shown again."""

import torch
from torch import Tensor

_KEPT = 400
_LEAST_ODDS, _MOST_ODDS = 1e-3, 8
_HARMLESS = 2


class HardNegatives:
    """Of one patch size. Few dry patches look like rain, so fresh ones alone teach too slowly."""

    def __init__(self, like: Tensor, fresh_for_each: int) -> None:
        self._fresh_for_each = fresh_for_each
        self._patches = like.new_zeros((_KEPT, *like.shape[1:]), dtype=torch.uint8)
        self._odds = like.new_zeros(_KEPT)
        self._added = self._owed = 0

    def draw(self, fresh: int) -> Tensor:
        """To go after `fresh` patches: the more harmed, the more often, and each time varied."""
        count, self._owed = divmod(self._owed + fresh * bool(self._added), self._fresh_for_each)
        self._drawn: Tensor | list[int] = (
            self._odds.multinomial(count, replacement=True) if count else []
        )
        patches = self._patches[self._drawn].float()
        mirror, greyness, gain = torch.rand(3, count, 1, 1, 1, device=patches.device)
        patches = patches.where(mirror < 0.5, patches.flip(3))
        patches = patches.lerp(patches.mean(1, keepdim=True), 0.5 * greyness - 0.2)
        return torch.round(patches * (0.8 + 0.3 * gain)).clamp(0, 255) / 255

    def update(self, patches: Tensor, harm: Tensor) -> None:
        """Of the fresh patches and then the drawn ones. `harm` is 0 for a rainy patch."""
        fresh = len(patches) - len(self._drawn)
        odds = (harm.detach() - _HARMLESS).nan_to_num().clamp(_LEAST_ODDS, _MOST_ODDS)
        self._odds[self._drawn] = odds[fresh:]
        if harm[worst := odds[:fresh].argmax()] > _HARMLESS:
            place = self._added % _KEPT
            self._patches[place], self._odds[place] = (255 * patches[worst]).round(), odds[worst]
            self._added += 1
