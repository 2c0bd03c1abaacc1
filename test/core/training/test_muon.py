import pytest
import torch

from synlf_core.training.muon import Muon


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch 2.9")
def test_it_takes_the_steps_of_torchs():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in ((8, 40), (24, 6), (8, 40), (5, 5))]
    ours, theirs = ([matrix.clone() for matrix in start] for _ in range(2))
    optimisers = Muon(ours, 0.3), torch.optim.Muon(theirs, weight_decay=0.3, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        for one, other in zip(ours[:3], theirs[:3], strict=True):  # the last has no gradient
            one.grad = other.grad = torch.randn_like(one)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.1
            optimiser.step()
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)
    assert (ours[1] - start[1]).abs().max() > 0.1
