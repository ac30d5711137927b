import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from skimage import color, data
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from helpers import invoke, photo, rainy_photo, refusal, run, save, shown
from jddn import JddnError
from jddn_evaluation import fidelity, metrics
from jddn_evaluation.pairs import find_pairs


@pytest.mark.parametrize(
    ("rainy", "clean"),
    [
        ("rainy/{}.png", "clean/{}.jpg"),
        ("rainy/rain-00{}.png", "norain-00{}.png"),
        ("rain-{}.png", "norain-{}.png"),
        ("rain/norain-{}.png", "norain/norain-{}.png"),
        ("rainy_image/{}_14.jpg", "ground_truth/{}.jpg"),
        ("Input/{}.png", "Target/{}.png"),
    ],
)
def test_every_layout_is_read(tmp_path, rainy, clean):
    expected = [
        (save(tmp_path / rainy.format(n)), save(tmp_path / clean.format(n))) for n in (1, 11)
    ]
    assert {(pair.rainy, pair.clean) for pair in find_pairs(tmp_path)} == set(expected)


@pytest.mark.parametrize(
    ("extra", "problem"),
    [
        ("rainy/2.png", "2.png has no clean"),
        ("clean/2.png", "2.png has no rainy"),
        ("clean/1.jpg", "1.png has 2 clean"),
        ("clean/1.png", "1.png is 64×48 but .* is 9×8"),
    ],
)
def test_faulty_pairs_are_named(extra, problem):
    save("rainy/1.png"), save("clean/1.png"), save(extra, photo(8, 9))
    with pytest.raises(JddnError, match=problem):
        find_pairs(Path())


@pytest.mark.parametrize("rgb", [False, True])
def test_psnr_and_ssim_match_scikit_image(rgb):
    pictures = rainy_photo(), photo()
    ours = [metrics.channels_of(picture, rgb) for picture in pictures]
    theirs = [picture if rgb else color.rgb2ycbcr(picture)[..., 0] for picture in pictures]
    assert metrics.psnr(*ours) == pytest.approx(peak_signal_noise_ratio(*theirs, data_range=255))
    assert metrics.ssim(*ours) == pytest.approx(
        structural_similarity(
            *theirs,
            data_range=255,
            gaussian_weights=True,
            use_sample_covariance=False,
            channel_axis=2 if rgb else None,
        )
    )


def striped_camera(height, width):
    clean = data.camera()[:height, :width].astype(float)
    return np.minimum(clean + 60 * (np.arange(width) % 9 == 0), 255), clean


@pytest.mark.parametrize(
    ("size", "vif", "fsim"), [((201, 300), 0.29901, 0.80174), ((512, 512), 0.23095, 0.82621)]
)
def test_vif_and_fsim_match_piq(size, vif, fsim):
    """The figures are those of piq 0.8's vif_p and fsim(chromatic=False)."""
    assert fidelity.vif(*striped_camera(*size)) == pytest.approx(vif, abs=1e-4)
    assert fidelity.fsim(*striped_camera(*size)) == pytest.approx(fsim, abs=1e-4)


def test_a_model_and_its_results_folder_score_alike(pairs):
    run(pairs / "rainy", "-o", "results")
    options = ("--model", "default", "--results", "results", "--rgb", "--fidelity")
    report = json.loads(invoke("jddn-eval", pairs, *options, "--json", "--sheet", "s.png").stdout)
    assert len(report["pictures"]) == 8
    assert report["mean"]["default"] == report["mean"]["results/"]
    assert all(report["mean"]["default"][m] > v for m, v in report["mean"]["input"].items())
    assert shown("s.png").shape == (8 * 262, 4 * 364, 3)
    assert f"{report['mean']['default']['psnr']:.2f}" in invoke("jddn-eval", pairs).stdout


def test_identical_pairs_are_reported_apart(pairs):
    shutil.copytree(pairs, "set")
    before = json.loads(invoke("jddn-eval", "set", "--json").stdout)
    save("set/rainy/dry.png", photo()), save("set/clean/dry.png", photo())
    report = json.loads(invoke("jddn-eval", "set", "--json").stdout)
    assert report["mean"] == before["mean"]
    assert (before["identical"], report["identical"]["count"]) == (None, 1)
    assert "1 identical pairs" in invoke("jddn-eval", "set").stdout


def test_a_sheet_replaces_only_a_sheet(pairs):
    holiday = save("s.png").read_bytes()
    assert "--overwrite" in refusal("jddn-eval", pairs, "--sheet", "s.png")
    assert Path("s.png").read_bytes() == holiday
    invoke("jddn-eval", pairs, "--sheet", "s.png", "--overwrite")
    invoke("jddn-eval", pairs, "--sheet", "s.png", "--keep-mist")
    assert shown("s.png").shape[0] == 8 * 262


def test_a_missing_result_is_named(pairs):
    shutil.copytree(pairs / "rainy", "results")
    Path("results/3.png").unlink()
    assert "no results for" in refusal("jddn-eval", pairs, "--results", "results")


def test_names_stay_text_in_csv():
    save("rainy/=1+1.png"), save("clean/=1+1.png")
    rows = list(csv.DictReader(invoke("jddn-eval", ".", "--csv").stdout.splitlines()))
    assert [row["picture"] for row in rows] == ["'=1+1"] * 2
    assert float(rows[0]["psnr"]) == 100
