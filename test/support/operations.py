"""What a CUDA graph needs of the code that it records, checked with no GPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Unrecordable(TorchDispatchMode):
    """Collects the operations that wait for the device, or make a tensor from host values."""

    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        if WAITING & set(operation.tags) or operation is torch.ops.aten.lift_fresh.default:
            self.found.add(operation)
        return operation(*arguments, **keywords or {})
