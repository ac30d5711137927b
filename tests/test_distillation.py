from contextlib import closing
from pathlib import Path

import pytest
import torch

from conftest import TINY_RECIPE
from helpers import invoke, photo, psnr, rainy_photo, refusal, save
from jddn.arrays import from_planes, to_tensor
from jddn_training import checkpoint
from jddn_training.distillation import Teacher
from jddn_training.distributed import World
from test_temporal import write_video


def without_streaks(weights, picture):
    image = torch.from_numpy(to_tensor(picture))
    with torch.no_grad():
        result = (image - checkpoint.load_network(weights).rain(image)).clamp(0, 1)
    return from_planes(result[0].contiguous().numpy(), picture.dtype)


def test_targets_blend_the_teacher_with_what_is_known(tiny_run):
    weights, clean, rainy = tiny_run / "best.pt", photo(48, 48), rainy_photo(48, 48)
    batch = {
        "rainy": torch.stack([torch.tensor(p) for p in (rainy, rainy, clean)]),
        "streakless": torch.stack([torch.tensor(p) for p in (rainy, clean, clean)]),
        "labelled": torch.tensor([0.0, 1, 1]),
    }
    with closing(World()) as world:
        teacher = Teacher(weights, checkpoint.load_network(weights))
        unlabelled, labelled, dry = teacher.relabel(batch, world)["streakless"].numpy()
    taught = without_streaks(weights, rainy)
    assert abs(unlabelled - taught.astype(float)).max() <= 2
    assert abs(labelled - (taught / 2 + clean / 2)).max() <= 2
    assert (dry == clean).all()


def test_a_student_learns_from_rain_with_no_ground_truth(tiny_run, pairs):
    save("wet/a.png", rainy_photo(72, 96, seed=1))
    write_video("wet/b.mp4", [rainy_photo(72, 96, seed=n) for n in range(40)])
    Path("r.toml").write_text(
        f"""{TINY_RECIPE}part = "local"
        mix = {{ wet = 1 }}
        [sources]
        wet = {{ folder = "wet", unlabelled = true }}
        pairs = {{ folder = "{pairs.as_posix()}" }}"""
    )
    options = ("--recipe", "r.toml", "--data", ".", "--out", "run", "--steps", 150)
    assert "needs a teacher" in refusal("jddn-train", *options)
    invoke("jddn-train", *options, "--teacher", tiny_run / "best.pt")
    clean, rainy = photo(100, 140, seed=50), rainy_photo(100, 140, seed=50)
    assert psnr(without_streaks(Path("run/last.pt"), rainy), clean) > psnr(rainy, clean) + 0.5


def test_a_student_keeps_its_teachers_mist_part(tiny_run, pairs):
    teacher = tiny_run / "best.pt"
    invoke("jddn-train", "--teacher", teacher, "--data", pairs, "--out", "run", "--steps", 1)
    image = torch.rand(1, 3, 40, 40)
    student, taught_by = map(checkpoint.load_network, (Path("run/best.pt"), teacher))
    assert student.settings.cell == 4
    assert torch.equal(student(image)["mist"], taught_by(image)["mist"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--teacher", "fast-video"), "must be a still model"),
        (("--teacher", "default", "--recipe", "jddn-fast"), 'part = "local"'),
        (("--teacher", "absent.pt"), "neither a file nor a shipped model"),
    ],
)
def test_what_cannot_be_distilled_is_refused(pairs, options, cause):
    assert cause in refusal("jddn-train", *options, "--data", pairs, "--out", "run")
