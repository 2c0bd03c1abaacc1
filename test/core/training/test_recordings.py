import pytest
import torch
from support.operations import Unrecordable

from synlf_core.errors import SynLFError
from synlf_core.training.batches import BatchSource
from synlf_core.training.config import TrainingConfig
from synlf_core.training.trainer import Trainer

CPU = torch.device("cpu")
TINY = {"crop_px": 32, "batch_size": 2, "traced_share": 0, "prior": "none"}


@pytest.mark.parametrize("preset", ["fast", "accurate", "paper"])
def test_a_step_never_waits_for_the_device_nor_copies_to_it(tmp_path, preset):
    trainer = Trainer(TrainingConfig(**TINY, preset=preset), tmp_path, CPU)
    batch = trainer.source.next_batch()
    trainer.train_step(batch)
    with torch.device("meta"), Unrecordable() as operations:
        assert trainer.train_step(batch).device == CPU
    assert operations.found == set()


def test_a_scene_keeps_its_search_and_its_schedule_but_not_its_pixels(tmp_path):
    config = TrainingConfig(**TINY, uses_per_scene=1000)
    source = BatchSource(config, Trainer(config, tmp_path, CPU).model.config, (0,), CPU)
    batches = [source.next_batch() for _ in range(40)]
    assert 1 < len({(batch.offsets, batch.levels, batch.schedule) for batch in batches}) <= len(source.pool) < 20
    assert len({float(batch.views.sum()) for batch in batches}) == len(batches)


def test_a_batch_that_overflows_leaves_the_weights_finite(tmp_path):
    trainer = Trainer(TrainingConfig(**TINY), tmp_path, CPU)
    batch = trainer.source.next_batch()
    trainer.model.judge.mix.bias.register_hook(lambda gradient: gradient * torch.inf)
    trainer.train_step(batch)
    assert all(each.isfinite().all() for each in [*trainer.model.parameters(), *trainer.optimiser.state().values()])


def test_recording_is_refused_without_a_gpu(tmp_path):
    with pytest.raises(SynLFError, match="--cuda-graphs needs"):
        Trainer(TrainingConfig(**TINY, cuda_graphs=True), tmp_path, CPU)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_recorded_steps_learn_what_plain_ones_do(tmp_path):
    config, gpu = TrainingConfig(**TINY, start_from="fast", learning_rate=1e-4, steps=40), torch.device("cuda")
    recorded = Trainer(config.model_copy(update={"cuda_graphs": True}), tmp_path, gpu)
    plain = Trainer(config, tmp_path, gpu)
    start = plain.model.fine.head.weight.detach().clone()
    batches = [plain.source.next_batch() for _ in range(config.steps)]
    losses = [torch.stack([trainer.train_step(batch) for batch in batches]) for trainer in (recorded, plain)]
    assert (losses[0] / losses[1] - 1).abs().median() < 0.03
    moves = [(trainer.model.fine.head.weight - start).flatten() for trainer in (recorded, plain)]
    assert torch.cosine_similarity(*moves, dim=0) > 0.9
