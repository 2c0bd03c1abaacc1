"""A model on disk: one safetensors file, with its config in the header."""

from pathlib import Path
from typing import TypeAlias

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from synlf_core.errors import SynLFError
from synlf_core.io.atomic import write_bytes
from synlf_core.visdepth.config import NetworkConfig, PaperConfig, VisDepthConfig
from synlf_core.visdepth.model import VisDepth
from synlf_core.visdepth.paper.model import PaperVisDepth
from synlf_core.visdepth.prior import FROZEN

FORMAT_VERSION = "1"
SHIPPED = Path(__file__).parents[1] / "weights"

Network: TypeAlias = VisDepth | PaperVisDepth


def new_network(config: NetworkConfig) -> Network:
    return PaperVisDepth(config) if isinstance(config, PaperConfig) else VisDepth(config)


def suit_prior(model: Network, weights: dict[str, Tensor]) -> None:
    """Make any prior of `model` the kind that `weights` were trained with."""
    if model.prior is not None and (projection := weights.get("prior.project.weight")) is not None:
        model.prior.suit(projection)


def own_weights(model: Network) -> dict[str, Tensor]:
    """All but a frozen prior's, ready for safetensors."""
    return {name: value.cpu().contiguous() for name, value in model.state_dict().items() if not name.startswith(FROZEN)}


def restore_weights(model: Network, weights: dict[str, Tensor]) -> None:
    frozen = {name: value for name, value in model.state_dict().items() if name.startswith(FROZEN)}
    model.load_state_dict(weights | frozen)


def save_model(model: Network, path: Path) -> None:
    header = {"format_version": FORMAT_VERSION, "config": model.config.model_dump_json()}
    if isinstance(model, PaperVisDepth):
        header["network"] = "paper"
    write_bytes(path, save(own_weights(model), header))


def load_model(name_or_path: str | Path) -> Network:
    """A shipped model by name, or a file that `synlf train` wrote."""
    shipped = {path.stem: path for path in SHIPPED.glob("*.safetensors")}
    path = shipped.get(str(name_or_path), Path(name_or_path))
    remedy = f"Use {' or '.join(sorted(shipped))}, or a model.safetensors from `synlf train`."
    if not path.is_file():
        raise SynLFError(f"{path}: no such model. {remedy}")
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if header.get("format_version") != FORMAT_VERSION:
                raise SynLFError(f"{path}: not a SynLF model of format {FORMAT_VERSION}. {remedy}")
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        settings = PaperConfig if header.get("network") == "paper" else VisDepthConfig
        model = new_network(settings.model_validate_json(header.get("config", "")))
        suit_prior(model, weights)
        restore_weights(model, weights)
    except (SafetensorError, ValidationError, RuntimeError) as error:
        raise SynLFError(f"{path}: the model is damaged ({str(error).splitlines()[0]}). {remedy}") from error
    return model.eval()
