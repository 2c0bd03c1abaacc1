import json

import numpy as np
import pytest
from support.light_fields import as_bytes, plate_before_wall, write_views
from support.priors import save_tiny_prior

from synlf_core.benchmark.ablation import VARIANTS, Run, ablation_tables
from synlf_core.cli.main import main
from synlf_core.training.trainer import Trainer
from synlf_core.visdepth.checkpoint import load_model
from synlf_core.visdepth.config import PRESETS, PaperConfig


def test_the_table_has_each_variants_mean_and_spread():
    runs = [("full", 0, 1.0), ("no-prior", 0, 7.0), ("full", 1, 2.5)]
    text = ablation_tables([Run(variant, seed, {"hci": {"mse_x100": mse}}) for variant, seed, mse in runs])
    rows = [line.replace(" -", "").split() for line in text.splitlines()[1:]]
    assert rows == [["full", "1.75"], ["spread", "of", "full", "1.50"], ["no-prior", "7.00"]]


def test_one_command_trains_and_scores_every_variant_and_resumes(tmp_path, monkeypatch, capsys):
    light_field, truth = plate_before_wall(size=(32, 32))
    write_views(tmp_path / "data", as_bytes(light_field), lambda _, row, column: f"lf_{row + 1}_{column + 1}.png")
    np.save(tmp_path / "data/disparity_5_5.npy", truth)
    save_tiny_prior(tmp_path / "prior")
    monkeypatch.setitem(PRESETS, "paper", PaperConfig(prior=str(tmp_path / "prior"), iterations=1))
    monkeypatch.setattr("synlf_core.training.trainer.validation_batches", lambda *_: [])
    monkeypatch.setattr("synlf_core.training.trainer.validate", lambda *_: {"mae": 1.0})
    monkeypatch.setattr("synlf_core.training.run_folder.RunFolder.write_log", lambda *_: None)
    out, tiny = tmp_path / "out", "--preset paper --steps 1 --crop-px 32 --batch-size 1 --seed 3 --repeats 1"
    command = ["ablate", str(tmp_path / "data"), "--out", str(out), "--device", "cpu", *tiny.split()]

    assert main(command) == 0
    runs = json.loads((out / "ablation.json").read_text())["runs"]
    assert [(run["variant"], run["seed"]) for run in runs] == [(variant, 3) for variant in VARIANTS]
    assert all(run["figures"][command[1]]["mse_x100"] > 0 for run in runs)
    assert (out / "ablation.txt").read_text() in capsys.readouterr().out
    assert load_model(out / "no-prior-seed3/model.safetensors").prior is None
    assert not load_model(out / "no-visibility-seed3/model.safetensors").config.use_visibility

    monkeypatch.setattr(Trainer, "train_step", lambda *_: pytest.fail("a finished run was trained again"))
    assert main(command) == 0
    assert json.loads((out / "ablation.json").read_text())["runs"] == runs


def test_missing_data_is_refused_before_any_training(tmp_path, capsys):
    assert main(["ablate", str(tmp_path), "--out", str(tmp_path / "out")]) == 1
    assert "no captures" in capsys.readouterr().err and not (tmp_path / "out").exists()
