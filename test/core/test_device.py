"""`auto` on machines whose GPU torch does not see. Their files are laid out in a folder."""

from types import SimpleNamespace

import pytest
import torch

from synlf_core import device

CARD, NETWORK_CARD = ("0x10de\n", "0x030000\n"), ("0x10de\n", "0x020000\n")
OTHER_MAKE = ("0x1002\n", "0x030000\n")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def build(file="dev/null", pci=OTHER_MAKE, cuda=None):
        slot = "sys/bus/pci/devices/0000:01:00.0"
        for name, text in {file: "", f"{slot}/vendor": pci[0], f"{slot}/class": pci[1]}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(torch.version, "cuda", cuda)

    monkeypatch.setattr(device, "ROOT", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return build


@pytest.mark.parametrize(
    ("parts", "remedy"),
    [
        ({"file": "dev/nvidia0"}, "Install a CUDA build"),
        ({"file": "dev/nvgpu"}, "JetPack's own torch"),
        ({"pci": CARD, "cuda": "13.0"}, "a driver for CUDA 13.0"),
    ],
)
def test_auto_says_why_it_takes_the_cpu(machine, caplog, parts, remedy):
    machine(**parts)
    assert device.choose_device("auto").type == "cpu"
    (message,) = caplog.messages
    assert "has an NVIDIA GPU" in message and remedy in message


def test_a_gpu_that_the_environment_hides_is_named(machine, monkeypatch):
    machine(pci=CARD, cuda="13.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert "Unset CUDA_VISIBLE_DEVICES" in device.unseen_gpu_warning()


@pytest.mark.parametrize(("pci", "name"), [(CARD, "cpu"), (OTHER_MAKE, "auto"), (NETWORK_CARD, "auto")])
def test_nothing_is_said_if_the_cpu_was_asked_for_or_is_all_there_is(machine, caplog, pci, name):
    machine(pci=pci)
    assert device.choose_device(name).type == "cpu"
    assert caplog.messages == []


def test_nothing_is_said_of_a_gpu_that_torch_sees(machine, monkeypatch):
    machine(pci=CARD, cuda="13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert device.unseen_gpu_warning() == ""


def test_a_stage_that_is_timed_twice_gets_the_sum(monkeypatch):
    monkeypatch.setattr(device, "time", SimpleNamespace(perf_counter=iter([0, 1, 3, 7]).__next__))
    watch = device.Stopwatch(torch.device("cpu"))
    for stage in ("filter", "check", "filter"):
        watch.lap(stage)
    assert watch.seconds() == {"filter": 5, "check": 2}
