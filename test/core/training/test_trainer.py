import json
import socket
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load, load_file

from synlf_core.cli.main import main
from synlf_core.errors import SynLFError
from synlf_core.geometry.projection import pixel_grid, sample_views
from synlf_core.io.images import write_image
from synlf_core.lightfield import PAPER_VIEWS, square_offsets
from synlf_core.training import trainer as trainer_module
from synlf_core.training.batches import BatchSource, _turn
from synlf_core.training.config import TrainingConfig
from synlf_core.training.mix import Mix
from synlf_core.training.trainer import Trainer, initial_model
from synlf_core.visdepth.checkpoint import load_model
from synlf_core.visdepth.config import PRESETS

CPU = torch.device("cpu")
TINY = {"crop_px": 32, "batch_size": 1, "steps": 4}
OPTIONS = ["--crop-px", "32", "--batch-size", "1", "--steps", "2", "--device", "cpu"]


def test_a_killed_run_resumes_where_it_was_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer_module, "SAVE_EVERY", 2)
    first = Trainer(TrainingConfig(**TINY), tmp_path, CPU)
    batches = iter([first.source.next_batch() for _ in range(2)])
    monkeypatch.setattr(first.source, "next_batch", batches.__next__)
    with pytest.raises(StopIteration):
        first.run()

    with pytest.raises(SynLFError, match="seed=0"):
        Trainer(TrainingConfig(**TINY, seed=1), tmp_path, CPU)
    second = Trainer(TrainingConfig(**TINY), tmp_path, CPU)
    assert second.step == 2
    torch.testing.assert_close(second.model.state_dict(), first.model.state_dict())
    torch.testing.assert_close(second.optimiser.state(), first.optimiser.state())
    torch.testing.assert_close(load_model(second.run()).state_dict(), second.model.state_dict())
    assert [json.loads(line)["step"] for line in (tmp_path / "log.jsonl").read_text().splitlines()] == [4]
    assert {"curves.png", "validation.png"} <= {path.name for path in tmp_path.iterdir()}


def test_a_run_keeps_its_network_when_its_preset_changes(tmp_path, monkeypatch):
    validated, early = (Trainer(TrainingConfig(**TINY), tmp_path / name, CPU) for name in ("validated", "early"))
    validated.run()
    early.folder.save(early.model, early.optimiser, 1, 0, [])
    monkeypatch.setitem(PRESETS, "fast", PRESETS["fast"].model_copy(update={"fine_channels": 40}))

    resumed = Trainer(TrainingConfig(**TINY | {"steps": 6}), tmp_path / "validated", CPU)
    torch.testing.assert_close(resumed.model.state_dict(), validated.model.state_dict())
    with pytest.raises(SynLFError, match="another network"):
        Trainer(TrainingConfig(**TINY), tmp_path / "early", CPU)


@pytest.mark.parametrize(("later_cost", "replaced"), [(2.0, True), (4.0, False)])
def test_a_resumed_run_scores_its_best_model_anew(tmp_path, monkeypatch, later_cost, replaced):
    costs = iter([1.0, 3.0, later_cost])
    monkeypatch.setattr(trainer_module, "validate", lambda *_: {"cost": next(costs)})
    before = Trainer(TrainingConfig(**TINY), tmp_path, CPU).run().read_bytes()
    after = Trainer(TrainingConfig(**TINY | {"steps": 6}), tmp_path, CPU).run()
    assert torch.equal(*(each["fine.head.weight"] for each in (load(before), load_file(after)))) != replaced


@pytest.mark.parametrize("name", ["model.safetensors", "log.jsonl", "curves.png", "validation.png"])
def test_a_file_that_no_run_here_wrote_is_not_overwritten(tmp_path, capsys, name):
    (tmp_path / name).write_text("precious")
    assert main(["train", "--out", str(tmp_path), *OPTIONS]) == 1
    assert "would be overwritten" in capsys.readouterr().err


def test_two_processes_train_one_model_on_different_scenes(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", *torchrun, "-m", "synlf_core", "train", "--out", tmp_path / "two", *OPTIONS]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout.count("The best model") == 1
    assert main(["train", "--out", str(tmp_path / "one"), *OPTIONS]) == 0

    one, two = (load_file(tmp_path / name / "state.safetensors") for name in ("one", "two"))
    moments = [torch.cat([run[name].flatten() for name in run if name.endswith("exp_avg")]) for run in (one, two)]
    assert 0.1 < torch.cosine_similarity(*moments, dim=0) < 0.999  # the first process's scenes, and others


def test_the_switches_reach_the_network_and_the_synthesis():
    config = TrainingConfig(preset="paper", prior="none", visibility=False, defocus=False, non_lambertian=False)
    network = initial_model(config).config
    assert (network.prior, network.use_visibility, network.iterations) == (None, False, 24)
    assert config.chosen_recipe == "paper"
    mix = BatchSource(config, network, (0,), CPU).mix
    assert {*dict(mix.synthesis).values(), mix.deep_defocus, mix.cells.defocus, mix.cells.shiny} == {0}


def test_the_papers_recipe_trains_on_its_own_pg_lf_alone():
    config = TrainingConfig(**TINY, recipe="paper")
    source = BatchSource(config, PRESETS["fast"], (0,), CPU)
    assert dict(source.mix.synthesis) == {"defocus": 0.3, "gloss": 0, "recessed_patches": 0.5}
    assert (source.mix.as_published, source.mix.traced, source.mix.layered) == (True, 0, 0)
    assert set(source.next_batch().offsets) == set(PAPER_VIEWS)
    assert Mix.of(TrainingConfig(preset="paper", traced_share=0.2)).traced == 0.2
    assert Mix.of(TrainingConfig(preset="paper", recipe="quick")) == Mix()


def test_turned_views_still_fit_their_disparity():
    from support.light_fields import plate_before_wall

    offsets, rng = square_offsets(3), np.random.default_rng(0)
    light_field, truth = plate_before_wall(offsets, (48, 48), wall=-1, plate=2)
    planes = light_field.views[[*range(9), 4, 4, 4], 0]
    for _ in range(12):
        (views,), disparity = _turn(rng, planes[None], torch.from_numpy(truth), offsets)
        steps = torch.tensor(offsets, dtype=torch.float32)
        warped = sample_views(views[None, :9, None], pixel_grid(48, 48, CPU), disparity[None, None], steps)
        assert ((warped - views[9]).abs() < 1e-4).float().mean() > 0.85


def test_rgbd_frames_are_trained_on_but_their_holes_are_no_labels(tmp_path):
    depth_m = np.tile(np.linspace(1, 2, 50, dtype=np.float32), (40, 1))
    depth_m[::2] = np.nan
    np.savez(tmp_path / "a.npz", depth=depth_m)
    write_image(tmp_path / "a.png", np.random.default_rng(0).integers(256, size=(40, 50, 3), dtype=np.uint8))
    config = TrainingConfig(**TINY, rgbd=tmp_path, rgbd_share=1, workers=1)
    disparity = BatchSource(config, PRESETS["fast"], (0,), CPU).scenes.new_scenes().disparity[0]
    assert disparity[::2].isnan().all()
    assert (disparity[1, :50].diff() < 0).all()


def test_a_time_limit_ends_the_run_with_a_low_rate_and_counts_earlier_time(tmp_path, monkeypatch):
    config, clock, rates = TrainingConfig(**TINY | {"steps": 20}, minutes=1), [0.0], []
    monkeypatch.setattr(trainer_module, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    trainer = Trainer(config, tmp_path, CPU)

    def take_twelve_seconds():
        rates.append(float(trainer.optimiser.learning_rate))
        clock[0] += 12

    monkeypatch.setattr(trainer.optimiser, "step", take_twelve_seconds)
    assert trainer.run().exists()
    assert [record["step"] for record in trainer.log] == [5]
    assert rates[-1] < 0.4 * max(rates)
    resumed = Trainer(config, tmp_path, CPU)
    resumed.run()
    assert resumed.step == 5


def test_tracing_on_a_gpu_is_refused_without_one(tmp_path):
    with pytest.raises(SynLFError, match="--gpu-tracing needs"):
        Trainer(TrainingConfig(**TINY, gpu_tracing=True), tmp_path, CPU)
