"""Setting up a run: new, fine-tuned or resumed."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from jddn.cli.common import say
from jddn.errors import JddnError
from jddn.models.catalog import find_checkpoint
from jddn_training import checkpoint, networks
from jddn_training.distillation import Teacher, mist_settings
from jddn_training.distributed import World
from jddn_training.loop import Trainer
from jddn_training.networks import Network
from jddn_training.objectives import objective_for
from jddn_training.recipe import Recipe, load_recipe
from jddn_training.schedule import Progress
from jddn_training.sources import TrainingData

_FINE_TUNING_SHARE_OF_RATE = 0.05


def plan(
    architecture: str | None,
    recipe_name: str | None,
    budget: dict[str, float],
    settings: dict[str, Any],
    init: str | None,
    teacher: str | None = None,
) -> Recipe:
    """The recipe that the command's options amount to."""
    start = checkpoint.read(find_checkpoint(init)) if init else {}
    architecture = architecture or start.get("architecture")
    overrides: dict[str, Any] = {"budget": budget} if budget else {}
    if architecture:
        networks.build(architecture, {})  # refuses an unknown name before a recipe is sought
        overrides["architecture"] = architecture
    if teacher:
        overrides["teacher"] = teacher
    own_recipe = "student" if teacher else architecture or "jddn-fast"
    recipe = load_recipe(recipe_name or own_recipe, overrides)
    phases = tuple(phase for phase in recipe.phases if not (init and phase.pretraining))
    if not phases:
        raise JddnError("this recipe has only pre-training, which --init skips")
    if init and not recipe_name:
        phases = tuple(
            phase.model_copy(update={"rate": phase.rate * _FINE_TUNING_SHARE_OF_RATE})
            for phase in phases
        )
    settings = start.get("settings", {}) | recipe.settings | settings
    if recipe.teacher and recipe.architecture == "jddn-fast":
        settings |= mist_settings(find_checkpoint(recipe.teacher))
    return recipe.model_copy(update={"phases": phases, "settings": settings})


def train(
    recipe: Recipe, root: Path, out: Path, init: str | None, started: float, workers: int | None
) -> bool:
    """Whether the run reached the end of its budget."""
    torch.manual_seed(recipe.seed)
    network = networks.build(recipe.architecture, recipe.settings)
    start = find_checkpoint(init) if init else None
    if start:
        checkpoint.load_weights(network, checkpoint.read(start))
    elif recipe.start:
        start = root / recipe.start
        checkpoint.load_matching_layers(network, checkpoint.read(start))
    taught_by = find_checkpoint(recipe.teacher) if recipe.teacher else None
    teacher = Teacher(taught_by, network) if taught_by else None
    if any(source.clips != bool(network.neighbours) for source in recipe.sources.values()):
        wanted = str(bool(network.neighbours)).lower()
        raise JddnError(f"each source for {recipe.architecture} must have clips = {wanted}")
    data = TrainingData(recipe, root)
    _refuse_idle_phases(recipe, network, data)
    identity = {
        **recipe.model_dump(mode="json", exclude_defaults=True),
        "data": data.fingerprint(),
        "init": _digest(start),
        "teacher": _digest(taught_by),
    }
    # Read before the world gathers, after which the leader may write.
    last = _earlier_state(out, identity)
    world = World(workers)
    trainer = Trainer(network, recipe, data, out, identity, world, teacher)
    if last:
        trainer.resume(last)
    lock = FileLock(out / ".lock", blocking=False)
    try:
        if world.is_main:
            lock.acquire()
            verb = f"Resuming at step {last['progress']['steps']}:" if last else "Training"
            say(
                f"{verb} {recipe.architecture} on {len(data.examples)} pictures "
                f"({world.size} × {world.device.type}, {str(world.dtype).removeprefix('torch.')})"
            )
            if "streaks" in objective_for(network, "all").fields and not any(
                s.has_streaks for s in data.sources.values()
            ):
                say("These pairs have no streak layers, so only the background loss is used.")
        finished = trainer.run(started, fine_tuning=start is not None)
        if world.is_main:
            say(
                _summary(trainer.progress, out)
                if finished
                else "Stopped and saved. The same command resumes."
            )
        return finished
    except Timeout as error:
        raise JddnError(f"another jddn-train is writing to {out}") from error
    finally:
        lock.release()
        world.close()


def _digest(path: Path | None) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path else None


def _refuse_idle_phases(recipe: Recipe, network: Network, data: TrainingData) -> None:
    if not any(network.train_only(phase.part) for phase in recipe.phases):
        raise JddnError('this network has no mist or light part, so part = "whole" trains nothing')
    for phase in recipe.phases:
        needs_labels = "mist_known" in objective_for(network, phase.part).fields
        labelled = any(data.sources[name].knows_mist for name in phase.mix or data.sources)
        if phase.part == "whole" and network.whole_part and needs_labels and not labelled:
            raise JddnError(
                'plain pairs do not say what is mist, so part = "whole" learns nothing from them: '
                'use part = "all", or a source with a preset or clear_air'
            )


def _summary(progress: Progress, out: Path) -> str:
    text = f"Finished. The best weights are in {out / 'best.pt'}"
    if progress.start_score is None:
        return text
    verdict = "beat" if progress.best_score > progress.start_score else "do not beat"
    scores = f"{progress.best_score:.2f} dB against {progress.start_score:.2f}"
    return f"{text}. They {verdict} the starting model: {scores}."


def _earlier_state(out: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    advice = "choose another --out (--init starts from earlier weights)"
    if not (out / "last.pt").exists():
        if (out / "best.pt").exists():
            raise JddnError(f"{out} holds a different run's best.pt: {advice}")
        return None
    last = checkpoint.read(out / "last.pt")
    earlier = last.get("identity", {})
    if changed := [key for key in identity | earlier if earlier.get(key) != identity.get(key)]:
        raise JddnError(f"{out} holds a different run (other {', '.join(changed)}): {advice}")
    return last
