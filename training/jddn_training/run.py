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
from jddn_training.loop import Trainer
from jddn_training.recipe import Recipe, load_recipe
from jddn_training.sources import TrainingData
from jddn_training.team import Team

_FINE_TUNING_SHARE_OF_RATE = 0.05


def plan(
    architecture: str | None,
    recipe_name: str | None,
    budget: dict[str, float],
    settings: dict[str, Any],
    init: str | None,
) -> Recipe:
    """The recipe that the command's options amount to."""
    start = checkpoint.read(find_checkpoint(init)) if init else {}
    architecture = architecture or start.get("architecture")
    overrides: dict[str, Any] = {"budget": budget} if budget else {}
    if architecture:
        networks.build(architecture, {})  # refuses an unknown name before a recipe is sought
        overrides["architecture"] = architecture
    recipe = load_recipe(recipe_name or architecture or "jddn-fast", overrides)
    phases = tuple(phase for phase in recipe.phases if not (init and phase.pretraining))
    if init and not recipe_name:
        phases = tuple(
            phase.model_copy(update={"rate": phase.rate * _FINE_TUNING_SHARE_OF_RATE})
            for phase in phases
        )
    settings = start.get("settings", {}) | recipe.settings | settings
    return recipe.model_copy(update={"phases": phases, "settings": settings})


def train(recipe: Recipe, root: Path, out: Path, init: str | None, started: float) -> bool:
    """Whether the run reached the end of its budget."""
    torch.manual_seed(recipe.seed)
    network = networks.build(recipe.architecture, recipe.settings)
    start = find_checkpoint(init) if init else None
    if start:
        checkpoint.load_weights(network, checkpoint.read(start))
    data = TrainingData(recipe, root)
    identity = {
        **recipe.model_dump(mode="json", exclude_defaults=True),
        "data": data.fingerprint(),
        "init": hashlib.sha256(start.read_bytes()).hexdigest() if start else None,
    }
    # Read before the team gathers, after which the leader may write.
    last = _earlier_state(out, identity)
    team = Team()
    trainer = Trainer(network, recipe, data, out, identity, team)
    if last:
        trainer.resume(last)
    lock = FileLock(out / ".lock", blocking=False)
    try:
        if team.leads:
            lock.acquire()
            verb = f"Resuming at step {last['progress']['steps']}:" if last else "Training"
            say(
                f"{verb} {recipe.architecture} on {len(data.files)} pictures "
                f"({team.size} × {team.device.type}, {str(team.dtype).removeprefix('torch.')})"
            )
            if network.learns_from_layers and not any(s.has_layers for s in data.sources.values()):
                say("These pairs have no streak layers, so only the background loss is used.")
        finished = trainer.run(started)
        if team.leads:
            done = f"Finished. The best weights are in {out / 'best.pt'}"
            say(done if finished else "Stopped and saved. The same command resumes.")
        return finished
    except Timeout as error:
        raise JddnError(f"another jddn-train is writing to {out}") from error
    finally:
        lock.release()
        team.disband()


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
