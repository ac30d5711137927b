"""The training loop."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from jddn.cli.common import progress_bar, say
from jddn.errors import JddnError
from jddn_training import checkpoint, loader
from jddn_training.batch import Batch, as_floats
from jddn_training.distillation import Teacher
from jddn_training.distributed import World
from jddn_training.networks import Network
from jddn_training.objectives import objective_for
from jddn_training.optimizers import make_optimizers
from jddn_training.recipe import Phase, Recipe
from jddn_training.schedule import Progress, Schedule
from jddn_training.sources import TrainingData
from jddn_training.validation import validate

_SECONDS_BETWEEN_SAVES = 30
_STEPS_BETWEEN_LOGS = 20
_STEPS_TO_SETTLE = 5
_FEWEST_USEFUL_STEPS = 200


class Trainer:
    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        data: TrainingData,
        out: Path,
        identity: dict[str, Any],
        world: World,
        teacher: Teacher | None = None,
    ) -> None:
        self._network = network.to(world.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._recipe, self._data, self._out, self._world = recipe, data, out, world
        self._identity, self._teacher = identity, teacher
        self._schedule = Schedule(recipe, len(data.examples))
        self.progress = Progress()
        self._optimizers: list[torch.optim.Optimizer] = []
        self._saved_optimizers: list[dict[str, Any]] = []
        self._asked_to_stop = False

    def resume(self, last: dict[str, Any]) -> None:
        checkpoint.load_weights(self._network, last)
        self.progress = Progress(**last["progress"])
        self._saved_optimizers = last["optimizers"]

    def run(self, started: float, fine_tuning: bool) -> bool:
        """Train until the budget is spent, or a signal comes (False). `started` is monotonic."""
        progress = self.progress
        if progress.phase == len(self._recipe.phases):
            return True
        self._origin = started - progress.seconds
        self._saved_at = progress.seconds
        self._bar = progress_bar(100, "%")
        self._bar.bar_format = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
        self._bar.disable = self._bar.disable or not self._world.is_main
        if self._world.is_main:
            self._sets = self._data.validation_sets()
            self._log = SummaryWriter(str(self._out), purge_step=progress.steps + 1, flush_secs=2)
            if fine_tuning and progress.start_score is None:
                progress.start_score = self._score("before training")
            self._save()
        handlers = {s: signal.signal(s, self._ask_to_stop) for s in loader.STOP_SIGNALS}
        try:
            return self._run_phases()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            self._bar.close()
            if self._world.is_main:
                self._log.close()

    def _ask_to_stop(self, *_: object) -> None:
        self._asked_to_stop = True

    def _run_phases(self) -> bool:
        progress = self.progress
        while progress.phase < len(self._recipe.phases):
            if not self._run_phase(self._recipe.phases[progress.phase]):
                self._save()
                return False
            progress.phase += 1
            progress.steps_in_phase = 0
            self._optimizers = []
        if progress.steps < _STEPS_TO_SETTLE:
            self._warn_if_short(progress.steps)
        self._validate()
        self._save()
        return True

    def _warn_if_short(self, steps: float) -> None:
        if steps < _FEWEST_USEFUL_STEPS and self._world.is_main:
            say(
                f"This budget allows about {steps:.0f} steps, too few to learn much: "
                f"give it {_FEWEST_USEFUL_STEPS} or more."
            )

    def _run_phase(self, phase: Phase) -> bool:
        progress, world, network = self.progress, self._world, self._network
        if not (parameters := network.train_only(phase.part)):
            return True
        self._optimizers = make_optimizers(parameters, phase, world.dtype)
        for optimizer, state in zip(self._optimizers, self._saved_optimizers, strict=False):
            optimizer.load_state_dict(state)
        self._saved_optimizers = []
        objective = objective_for(network, phase.part, phase.harm_weight)
        seed = [self._recipe.seed, progress.steps, world.rank]
        batches = loader.batches(self._data, phase, objective, seed, world, self._teacher)
        with closing(batches):
            return self._run_steps(
                world.parallel(objective), batches, phase, [*parameters.values()]
            )

    def _run_steps(
        self,
        objective: nn.Module,
        batches: Iterator[Batch],
        phase: Phase,
        parameters: list[nn.Parameter],
    ) -> bool:
        progress, world = self.progress, self._world
        losses = []
        while self._schedule.left_of_phase(progress) > 0:
            step_started = time.monotonic()
            try:
                batch = next(batches)
            except RuntimeError:
                if self._asked_to_stop:  # the signal met a loader process that was still starting
                    return False
                raise
            with world.autocast():
                loss = objective(as_floats(batch))
            loss.backward()
            self._update(parameters)
            losses.append(loss.detach())
            progress.steps += 1
            progress.steps_in_phase += 1
            progress.patches += phase.batch * world.size
            progress.seconds, stop = world.all_max(
                time.monotonic() - self._origin, self._asked_to_stop
            )
            if stop:
                return False
            if progress.steps == _STEPS_TO_SETTLE:
                self._warn_if_short(
                    self._schedule.expected_steps(progress, time.monotonic() - step_started)
                )
            if len(losses) == _STEPS_BETWEEN_LOGS or progress.steps_in_phase == 1:
                self._report(torch.stack(losses).mean().item())
                losses.clear()
            self._validate_and_save_when_due()
        return True

    def _update(self, parameters: list[nn.Parameter]) -> None:
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        factor = self._schedule.rate_factor(self.progress)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * factor
            optimizer.step()
            optimizer.zero_grad()

    def _report(self, loss: float) -> None:
        progress = self.progress
        if self._world.is_main:
            self._log.add_scalar(f"loss/phase {progress.phase + 1}", loss, progress.steps)
            self._log.add_scalar(
                "rate factor", self._schedule.rate_factor(progress), progress.steps
            )
            self._bar.set_postfix(step=progress.steps, loss=loss, refresh=False)
            self._bar.update(min(100, 100 * self._schedule.spent(progress)) - self._bar.n)

    def _validate_and_save_when_due(self) -> None:
        progress, times = self.progress, self._recipe.validation.times
        due = math.floor(self._schedule.spent(progress) * times)
        if progress.validations < due < times:
            progress.validations = due
            self._validate()
            self._save()
        elif progress.seconds - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self._save()

    def _validate(self) -> None:
        if not self._world.is_main:
            return
        self._check_finite()
        progress = self.progress
        score = self._score(f"step {progress.steps}, {progress.seconds / 60:.1f} min")
        if score > progress.best_score:
            progress.best_score = score
            checkpoint.save(self._out / "best.pt", self._network, progress=asdict(progress))

    def _score(self, when: str) -> float:
        scores = validate(self._network, self._sets, self._log, self.progress.steps)
        score = fmean(scores.values())
        details = ", ".join(f"{name} {value:.2f}" for name, value in scores.items())
        say(f"{when}: {score:.2f} dB ({details})")
        return score

    def _save(self) -> None:
        self._saved_at = self.progress.seconds
        if self._world.is_main:
            self._check_finite()
            states = [optimizer.state_dict() for optimizer in self._optimizers]
            checkpoint.save(
                self._out / "last.pt",
                self._network,
                identity=self._identity,
                progress=asdict(self.progress),
                optimizers=states or self._saved_optimizers,
            )

    def _check_finite(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self._network.parameters()):
            raise JddnError("training diverged: start a new run with a lower rate")
