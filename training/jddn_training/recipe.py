"""Recipes: TOML files that say what to train, on what and for how long (docs/training.md)."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from jddn.errors import JddnError
from jddn_training.settings import Settings, parse
from jddn_training.synthesis.presets import PRESETS

FOLDER = Path(__file__).parent / "recipes"

type Part = Literal["whole", "local", "all"]


class Budget(Settings):
    epochs: PositiveFloat | None = None
    minutes: PositiveFloat | None = None
    steps: PositiveInt | None = None

    @model_validator(mode="after")
    def _has_one_unit(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of epochs, minutes and steps")
        return self


class SourceSettings(Settings):
    folder: str = "."
    preset: str | None = None
    """If set, `folder` holds clean photos, and this weather is rendered on them."""
    streaks: str | None = None
    """A folder of streak layers for the renderer."""
    twins: bool = False
    """Each picture in `folder` is two rainy frames of one still scene, side by side."""
    unlabelled: bool = False
    """`folder` holds rainy pictures and videos, for the recipe's teacher to clean."""
    clips: bool = False
    """For a temporal network: pairs are frames in order, and photos get made-up motion."""
    footage: tuple[str, ...] = ()
    """Dry videos that rendered clips also draw on."""
    real_rain: str | None = None
    """A folder of twins, whose rain rendered clips also draw on."""
    clear_air: bool = False
    """The pairs have streaks and no mist."""
    remix: float = Field(default=0, ge=0, le=1)
    """How often a pair's rain (rainy − clean) is added to another background."""
    backgrounds: str | None = None
    """A folder of more clean photos for remixing."""
    jpeg: float = Field(default=0, ge=0, le=1)
    """How often a pair's rainy picture is compressed."""

    @model_validator(mode="after")
    def _has_known_preset(self) -> Self:
        if self.preset is not None and self.preset not in PRESETS:
            raise ValueError(f"preset must be one of {', '.join(PRESETS)}")
        return self


class Phase(Settings):
    part: Part = "all"
    share: PositiveFloat = 1
    patch: int = Field(default=128, ge=16)
    batch: PositiveInt = 8
    large_patch: int | None = Field(default=None, ge=16)
    """Of every third batch, which has fewer: on small patches alone, a network leans on borders."""
    tiny: bool = False
    """Add thumbnails and tight crops, to be left alone: in so little, much looks like rain."""
    enlarge: float = Field(default=0, ge=0, le=1)
    """How often a patch is enlarged, rain and all, as in a photo of many megapixels."""
    never_enlarged: tuple[str, ...] = ()
    """Sources. Enlarged, the densest rain looks like a ribbed facade."""
    harm_weight: float = Field(default=0, ge=0)
    """Of the RMS change to a dry patch. For late phases: a weak network learns to do nothing."""
    reuse: PositiveInt = 1
    """How often a batch is used on average, where rendering costs more than the network."""
    optimizer: Literal["adam", "muon"] = "muon"
    rate: PositiveFloat = 0.005
    weight_decay: float = Field(default=0, ge=0)
    pretraining: bool = False
    """Left out when fine-tuning."""
    mix: dict[str, PositiveFloat] = Field(default_factory=dict)
    """How often each source is drawn from. By default, all equally."""


class Validation(Settings):
    times: PositiveInt = 10
    pictures: PositiveInt = 16
    """At most this many from each set."""
    side: int = Field(default=512, ge=16)
    """Larger pictures are cropped."""
    folders: tuple[str, ...] = ()
    """Pairs that are used for validation only."""


class Recipe(Settings):
    architecture: str
    settings: dict[str, Any] = Field(default_factory=dict)
    start: str | None = None
    """A checkpoint under `--data`. The layers that it has in the same shape start from it."""
    teacher: str | None = None
    """A shipped model or a checkpoint to distil."""
    budget: Budget
    seed: NonNegativeInt = 0
    sources: dict[str, SourceSettings] = Field(
        default_factory=lambda: {"pairs": SourceSettings()}, min_length=1
    )
    phases: tuple[Phase, ...] = Field(min_length=1)
    validation: Validation = Validation()

    @model_validator(mode="after")
    def _mixes_known_sources(self) -> Self:
        for phase in self.phases:
            if unknown := phase.mix.keys() - self.sources.keys():
                raise ValueError(f"a phase mixes in {', '.join(unknown)}, which is not a source")
        return self

    @model_validator(mode="after")
    def _has_targets(self) -> Self:
        if not self.teacher and any(source.unlabelled for source in self.sources.values()):
            raise ValueError("an unlabelled source needs a teacher")
        if self.teacher and any(phase.part != "local" for phase in self.phases):
            raise ValueError(
                'a teacher teaches the streaks only, so each phase needs part = "local"'
            )
        return self


def load_recipe(name_or_path: str, overrides: dict[str, Any]) -> Recipe:
    shipped = {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise JddnError(f"{path} is neither a file nor a shipped recipe ({', '.join(shipped)})")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise JddnError(f"{path} is not TOML in UTF-8: {error}") from error
    return parse(Recipe, values | overrides, str(path))
