"""A recipe's sources, checked, cached and split."""

import hashlib
from pathlib import Path

from jddn.errors import JddnError
from jddn_training.recipe import Recipe, SourceSettings
from jddn_training.sources.base import Source
from jddn_training.sources.cache import PictureCache
from jddn_training.sources.clips import PairedClipSource, RenderedClipSource
from jddn_training.sources.pairs import PairSource
from jddn_training.sources.photos import PhotoSource
from jddn_training.sources.split import kept_aside
from jddn_training.sources.twins import TwinSource
from jddn_training.sources.unlabelled import UnlabelledSource
from jddn_training.synthesis.library import pictures_in
from jddn_training.synthesis.scene import Scene


def _open(root: Path, settings: SourceSettings) -> Source:
    if settings.unlabelled:
        return UnlabelledSource(root, settings)
    if settings.clips:
        return (RenderedClipSource if settings.preset else PairedClipSource)(root, settings)
    kind = PhotoSource if settings.preset else TwinSource if settings.twins else PairSource
    return kind(root, settings)


class TrainingData:
    """Every tenth scene is kept aside, from all the sources that show it."""

    def __init__(self, recipe: Recipe, root: Path) -> None:
        self._plan = recipe.validation
        self.sources = {name: _open(root, settings) for name, settings in recipe.sources.items()}
        clips = any(settings.clips for settings in recipe.sources.values())
        self._validation_only = {
            folder: _open(root, SourceSettings(folder=folder, clips=clips))
            for folder in self._plan.folders
        }
        everything = [*self.sources.values(), *self._validation_only.values()]
        self._cache = PictureCache(path for source in everything for path in source.files)
        aside = self._kept_aside(recipe, root)
        for name, source in self.sources.items():
            source.split(self._cache, aside)
            if not source.examples:
                folder = root / recipe.sources[name].folder
                raise JddnError(f"{folder} needs two backgrounds or more, as one is kept aside")
        for source in self._validation_only.values():
            source.split(self._cache, set(source.backgrounds))
        self.examples = sorted({path for s in self.sources.values() for path in s.examples})

    def _kept_aside(self, recipe: Recipe, root: Path) -> set[Path]:
        thumbnails, checksums = self._cache.thumbnails, self._cache.checksums
        paired: set[Path] = set()
        folders = {settings.backgrounds for settings in recipe.sources.values()}
        for name, settings in recipe.sources.items():
            if settings.preset or settings.twins:
                folders.add(settings.folder)
            else:
                paired.update(self.sources[name].backgrounds)
        # The public sets repeat one background under many names, so pairs go by content.
        groups = [sorted(paired, key=lambda path: (checksums[path], path))] if paired else []
        groups += [pictures_in(root / folder) for folder in folders if folder]
        aside = {checksums[path] for group in groups for path in kept_aside(group, thumbnails)}
        return {path for path, checksum in checksums.items() if checksum in aside}

    def fingerprint(self) -> str:
        """Of every file's content. The same wherever the folder is mounted."""
        listing = [(path.name, checksum) for path, checksum in self._cache.checksums.items()]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()

    def validation_sets(self) -> dict[str, list[Scene]]:
        sources = self.sources | self._validation_only
        sets = {name: source.validation_scenes(self._plan) for name, source in sources.items()}
        return {name: scenes for name, scenes in sets.items() if scenes}
