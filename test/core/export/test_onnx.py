import numpy as np
import pytest
import torch
from support import small_camera

from synlf_core import DepthPipeline
from synlf_core.calibration import Calibration, save_calibration
from synlf_core.cli.main import main
from synlf_core.export.frame import FrameGraph
from synlf_core.inference.settings import DepthSettings
from synlf_core.simulation import Sensor, SimulatedCamera

# Those of the operators marked as supported in onnx-tensorrt's docs/operators.md (TensorRT 10.0) that we may need.
TENSORRT = """
Abs Add And ArgMax ArgMin Cast CastLike Ceil Clip Concat Constant ConstantOfShape Conv CumSum DepthToSpace Div Equal Exp
Expand Flatten Floor Gather GatherElements GatherND Gemm Greater GreaterOrEqual GridSample Identity IsNaN Less
LessOrEqual Log MatMul Max Min Mod Mul Neg Not Or Pad Pow Range Reciprocal ReduceMax ReduceMean ReduceMin ReduceSum Relu
Reshape Resize Round ScatterElements ScatterND Shape Sigmoid Sign Slice Softmax Softplus Split Sqrt Squeeze Sub Tile
Transpose Unsqueeze Where
"""
EVERY_PATCH = DepthSettings(speckle_area_px=0)


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    monkeypatch.setattr("synlf_core.device.CPU_HAS_BFLOAT16", False)


def test_onnx_runtime_gives_the_pipelines_depth_from_operators_that_tensorrt_has(tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    save_calibration(small_camera.calibration(), tmp_path / "camera.yaml")
    out = tmp_path / "model.onnx"
    assert main(["export", "--calibration", str(tmp_path / "camera.yaml"), "--out", str(out)]) == 0
    assert {node.op_type for node in onnx.load(out).graph.node} <= set(TENSORRT.split())
    assert b"synlf_core/" not in out.read_bytes()

    session, pipeline = runtime.InferenceSession(out), DepthPipeline.load(tmp_path / "camera.yaml", device="cpu")
    for raw in (small_camera.raw(), small_camera.camera().capture(small_camera.wall(0.6))):
        disparity, confidence, depth_m = session.run(["disparity", "confidence", "depth"], {"raw": raw})
        expected = pipeline(raw, EVERY_PATCH)
        assert (np.abs(disparity - expected.disparity) < 0.01).mean() >= 0.999
        assert (np.abs(confidence - expected.confidence) < 0.01).mean() >= 0.999
        assert np.isclose(depth_m, expected.depth, rtol=0.002, equal_nan=True).mean() >= 0.999


@pytest.mark.parametrize(("colour", "bits"), [("mono", 12), ("grbg", 8), ("rgb", 8)])
def test_the_graph_is_the_pipeline_for_every_kind_of_sensor(colour, bits):
    camera = SimulatedCamera(small_camera.camera().optics, Sensor(colour, bits=bits))
    pipeline, raw = DepthPipeline.load(camera.true_calibration(), device="cpu"), camera.capture(small_camera.wall(0.6))
    graph = FrameGraph(pipeline, EVERY_PATCH, colour == "rgb")
    with torch.no_grad():
        *_, depth_m = graph(torch.tensor(raw).to(graph.example.dtype))
    assert graph.example.shape == raw.shape and depth_m.isfinite().float().mean() > 0.8
    assert np.isclose(depth_m, pipeline(raw, EVERY_PATCH).depth, rtol=0.002, equal_nan=True).mean() >= 0.999


def test_a_calibration_with_no_grid_is_refused(tmp_path, capsys):
    save_calibration(Calibration(depth=small_camera.calibration().depth), tmp_path / "views.yaml")
    assert main(["export", "--calibration", str(tmp_path / "views.yaml"), "--out", str(tmp_path / "a.onnx")]) == 1
    assert "views.yaml" in (message := capsys.readouterr().err) and "grid" in message
    assert not (tmp_path / "a.onnx").exists()
