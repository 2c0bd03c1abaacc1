"""Starting a larger network from a smaller, trained one."""

import torch
from torch import Tensor
from torch.nn import functional as F

from synlf_core.errors import SynLFError
from synlf_core.visdepth.checkpoint import Network, new_network, own_weights, suit_prior
from synlf_core.visdepth.config import NetworkConfig
from synlf_core.visdepth.cues import unpack
from synlf_core.visdepth.model import VisDepth

FAINT = 0.003


def _with_new_cues(small: Network, large: Network) -> dict[str, Tensor]:
    """The weights of `small`, with each refiner reading its cues where `large` has them."""
    weights = own_weights(small)
    if isinstance(small, VisDepth) and isinstance(large, VisDepth):
        for name in ("coarse", "fine"):
            columns = unpack(small.fine.layout, weights[f"{name}.read.weight"])
            widened = [F.pad(old, (0, max(large.fine.layout[cue] - old.shape[1], 0))) for cue, old in columns.items()]
            weights[f"{name}.read.weight"] = torch.cat(widened, 1)
    return weights


@torch.no_grad()
def grow(small: Network, config: NetworkConfig) -> Network:
    """A network of `config` that computes what `small` does: its new channels start random, and unread."""
    if type(small.config) is not type(config):
        raise SynLFError("the paper's network and ours share no weights. Leave out --preset or --start-from.")
    large = new_network(config)
    suit_prior(large, own_weights(small))
    weights = large.state_dict()
    for name, old in _with_new_cues(small, large).items():
        if name not in weights or any(had > has for had, has in zip(old.shape, weights[name].shape, strict=True)):
            raise SynLFError("the model to start from is larger than the one to train. Leave out --preset and --prior.")
        stacked = 2 if ".gates." in name else 1  # a ConvGRU computes both of its gates at once
        for source, target in zip(old.chunk(stacked), weights[name].chunk(stacked), strict=True):
            target[: len(source)] = 0
            target[tuple(map(slice, source.shape))] = source
        if name.startswith("encoder.mix."):  # correlation reads every feature, and one of zero would never learn
            weights[name][len(old) :] *= FAINT
    return large
