import pytest
from support import small_camera

from synlf_core.calibration import calibration_digest, save_calibration

NEVER_STALE_S = 3600  # so that a slow machine cannot hide the diagnostic that a test waits for


class NeedsRos(pytest.Module):
    def collect(self):
        pytest.importorskip("synlf_ros.msg", reason="needs ROS 2 and the built package: run `make test`")
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return NeedsRos.from_parent(parent, path=module_path)


@pytest.fixture(scope="session")
def new_probe(tmp_path_factory):
    import rclpy
    from rclpy.signals import SignalHandlerOptions
    from support import ros

    ros.stay_on_this_machine(tmp_path_factory.mktemp("ros_log"))
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    yield ros.Probe
    rclpy.shutdown()


@pytest.fixture
def probe(new_probe):
    probe = new_probe()
    yield probe
    probe.close()


@pytest.fixture
def calibration_file(tmp_path):
    path = tmp_path / "camera.yaml"
    save_calibration(small_camera.calibration(), path)
    return path


class Rig:
    """Both installed nodes, shared between tests because a depth node takes seconds to start."""

    def __init__(self, probe, file):
        self.probe, self.file, self._calibration, self._changed = probe, file, None, {}
        save_calibration(small_camera.calibration(), file)
        probe.start("calibration_node", calibration_file=file)
        self.depth_node = probe.start("depth_node", stale_after_s=NEVER_STALE_S)
        probe.listen_to_outputs()
        probe.drive()
        self.reset()

    def calibrate(self, calibration):
        if calibration != self._calibration:
            save_calibration(calibration, self.file)
            self.await_calibration(calibration)

    def await_calibration(self, calibration):
        digest, self._calibration = calibration_digest(calibration), calibration
        self.probe.status("depth_node", lambda status: status.get("calibration_digest") == digest)

    def set(self, **values):
        self._changed |= values
        result = self.probe.set("depth_node", **values)
        assert result.successful, result.reason

    def reset(self):
        from synlf_ros.depth_node import NodeSettings

        if self._changed:
            self.set(**dict(NodeSettings(stale_after_s=NEVER_STALE_S)))
            self._changed = {}
        self.calibrate(small_camera.calibration())


@pytest.fixture(scope="session")
def shared_rig(new_probe, tmp_path_factory):
    probe = new_probe()
    try:
        yield Rig(probe, tmp_path_factory.mktemp("rig") / "camera.yaml")
    finally:
        probe.close()


@pytest.fixture
def rig(shared_rig):
    shared_rig.reset()
    return shared_rig
