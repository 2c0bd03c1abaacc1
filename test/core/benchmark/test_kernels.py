import pytest
import torch

from synlf_core.benchmark.kernels import count_kernels


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_what_computes_or_copies_counts_and_what_only_views_does_not(mode):
    with mode():
        image, weight = torch.rand(1, 2, 8, 8), torch.rand(2, 2, 3, 3)
        assert count_kernels(lambda: torch.conv2d(image, weight).relu_() + 1) == 3
        assert count_kernels(lambda: image.mT.reshape(-1).double()) == 2
        assert count_kernels(lambda: torch.empty_like(image.reshape(2, 64)[0].float().expand(3, -1))) == 0
