"""The training loop."""

import math
import signal
import time
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from jddn.cli.common import progress_bar, say
from jddn.errors import JddnError
from jddn_training import checkpoint, loader
from jddn_training.batch import Batch
from jddn_training.networks import Network
from jddn_training.optimizers import make_optimizers
from jddn_training.recipe import Part, Phase, Recipe
from jddn_training.schedule import Progress, Schedule
from jddn_training.sources import TrainingData
from jddn_training.team import Team
from jddn_training.validation import validate

_SECONDS_BETWEEN_SAVES = 30
_STEPS_BETWEEN_LOGS = 20


class _Objective(nn.Module):
    """DistributedDataParallel only sees what goes through `forward`."""

    def __init__(self, network: Network, part: Part) -> None:
        super().__init__()
        self.network, self.part = network, part

    def forward(self, batch: Batch) -> Tensor:
        return self.network.loss(batch, self.part)


class Trainer:
    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        data: TrainingData,
        out: Path,
        identity: dict[str, Any],
        team: Team,
    ) -> None:
        self._network = network.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._recipe, self._data, self._out, self._team = recipe, data, out, team
        self._identity = identity
        self._schedule = Schedule(recipe, len(data.files))
        self._progress = Progress()
        self._optimizers: list[torch.optim.Optimizer] = []
        self._saved_optimizers: list[dict[str, Any]] = []
        self._asked_to_stop = False

    def resume(self, last: dict[str, Any]) -> None:
        checkpoint.load_weights(self._network, last)
        self._progress = Progress(**last["progress"])
        self._saved_optimizers = last["optimizers"]

    def run(self, started: float) -> bool:
        """Train until the budget is spent, or a signal comes (False). `started` is monotonic."""
        progress = self._progress
        if progress.phase == len(self._recipe.phases):
            return True
        self._origin = started - progress.seconds
        self._saved_at = progress.seconds
        self._bar = progress_bar(100, "%")
        self._bar.bar_format = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
        self._bar.disable = self._bar.disable or not self._team.leads
        if self._team.leads:
            self._sets = self._data.validation_sets()
            self._log = SummaryWriter(str(self._out), purge_step=progress.steps + 1)
            self._save()
        handlers = {s: signal.signal(s, self._ask_to_stop) for s in (signal.SIGINT, signal.SIGTERM)}
        try:
            return self._run_phases()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            self._bar.close()
            if self._team.leads:
                self._log.close()

    def _ask_to_stop(self, *_: object) -> None:
        self._asked_to_stop = True

    def _run_phases(self) -> bool:
        progress = self._progress
        while progress.phase < len(self._recipe.phases):
            if not self._run_phase(self._recipe.phases[progress.phase]):
                self._save()
                return False
            progress.phase += 1
            progress.steps_in_phase = 0
            self._optimizers = []
        self._validate()
        self._save()
        return True

    def _run_phase(self, phase: Phase) -> bool:
        progress, team, network = self._progress, self._team, self._network
        if not (parameters := network.train_only(phase.part)):
            return True
        self._optimizers = make_optimizers(parameters, phase, team.dtype)
        for optimizer, state in zip(self._optimizers, self._saved_optimizers, strict=False):
            optimizer.load_state_dict(state)
        self._saved_optimizers = []
        objective = team.share(_Objective(network, phase.part))
        seed = [self._recipe.seed, progress.steps, team.rank]
        batches = loader.batches(self._data, phase, network, seed, team.device)

        losses = []
        while self._schedule.left_of_phase(progress) > 0:
            with team.autocast():
                loss = objective(next(batches))
            loss.backward()
            self._update(list(parameters.values()))
            losses.append(loss.detach())
            progress.steps += 1
            progress.steps_in_phase += 1
            progress.patches += phase.batch * team.size
            progress.seconds, stop = team.largest(
                time.monotonic() - self._origin, self._asked_to_stop
            )
            if stop:
                return False
            if len(losses) == _STEPS_BETWEEN_LOGS or progress.steps_in_phase == 1:
                self._report(torch.stack(losses).mean().item())
                losses.clear()
            self._validate_and_save_when_due()
        return True

    def _update(self, parameters: list[nn.Parameter]) -> None:
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        factor = self._schedule.rate_factor(self._progress)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * factor
            optimizer.step()
            optimizer.zero_grad()

    def _report(self, loss: float) -> None:
        progress = self._progress
        if self._team.leads:
            self._log.add_scalar(f"loss/phase {progress.phase + 1}", loss, progress.steps)
            self._log.add_scalar(
                "rate factor", self._schedule.rate_factor(progress), progress.steps
            )
            self._bar.set_postfix(step=progress.steps, loss=loss, refresh=False)
            self._bar.update(min(100, 100 * self._schedule.spent(progress)) - self._bar.n)

    def _validate_and_save_when_due(self) -> None:
        progress, times = self._progress, self._recipe.validation.times
        due = math.floor(self._schedule.spent(progress) * times)
        if progress.validations < due < times:
            progress.validations = due
            self._validate()
            self._save()
        elif progress.seconds - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self._save()

    def _validate(self) -> None:
        if not self._team.leads:
            return
        self._check_finite()
        progress = self._progress
        scores = validate(self._network, self._sets, self._log, progress.steps)
        score = fmean(scores.values())
        details = ", ".join(f"{name} {value:.2f}" for name, value in scores.items())
        say(f"step {progress.steps}, {progress.seconds / 60:.1f} min: {score:.2f} dB ({details})")
        if score > progress.best_score:
            progress.best_score = score
            checkpoint.save(self._out / "best.pt", self._network, progress=asdict(progress))

    def _save(self) -> None:
        self._saved_at = self._progress.seconds
        if self._team.leads:
            self._check_finite()
            states = [optimizer.state_dict() for optimizer in self._optimizers]
            checkpoint.save(
                self._out / "last.pt",
                self._network,
                identity=self._identity,
                progress=asdict(self._progress),
                optimizers=states or self._saved_optimizers,
            )

    def _check_finite(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self._network.parameters()):
            raise JddnError("training diverged: start a new run with a lower rate")
