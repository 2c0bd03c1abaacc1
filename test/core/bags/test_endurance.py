"""Interruptions, a full disk, a damaged input, and memory."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from support import bags, small_camera
from support.bags import read_bag, report, run_bag, stamps_ms, write_db3, write_mcap

from synlf_core.bags.processing import BagRun
from synlf_core.bags.reader import BagReader
from synlf_core.bags.writer import BagWriter


def recording(frames, truth=False):
    messages = [bags.calibration(small_camera.calibration(), 0)]
    for at_ms in range(0, 100 * frames, 100):
        messages.append(bags.image(small_camera.raw(), at_ms))
        messages += [bags.image(np.ones((48, 64), np.float32), at_ms, topic="/truth")] * truth
    return messages


@pytest.mark.parametrize(
    ("number", "storage"), [(signal.SIGINT, "mcap"), (signal.SIGTERM, "sqlite3"), (signal.SIGHUP, "mcap")]
)
def test_a_signal_in_the_middle_of_a_frame_leaves_whole_frames(tmp_path, monkeypatch, number, storage):
    write = BagWriter.write

    def interrupted(writer, topic, message_type, recorded_ns, fields):
        write(writer, topic, message_type, recorded_ns, fields)
        if topic == "/depth/image" and recorded_ns == bags.EPOCH_NS + 200 * bags.MS:
            os.kill(os.getpid(), number)

    monkeypatch.setattr(BagWriter, "write", interrupted)
    before = signal.signal(number, signal.default_int_handler)  # whatever started the tests may ignore it
    try:
        assert run_bag(write_mcap(tmp_path / "in.mcap", recording(6)), "--storage", storage) == 130
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, before)
    topics, summary = read_bag(tmp_path / "out"), report(tmp_path / "out")
    assert stamps_ms(topics["/depth/image"]) == stamps_ms(topics["/points"]) == [0, 100, 200]
    assert summary["interrupted"] and not summary["passed"]


def test_the_command_shows_progress_and_ends_cleanly_when_it_is_killed(tmp_path):
    bag, written = write_mcap(tmp_path / "in.mcap", recording(300)), tmp_path / "out/out.mcap"
    screen, terminal = os.openpty()
    command = [sys.executable, "-c", "from synlf_core.cli.main import main; exit(main())"]
    environment = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    with subprocess.Popen([*command, "bag", bag, "--out", written.parent], stderr=terminal, env=environment) as process:
        while process.poll() is None and not (written.exists() and written.stat().st_size):
            time.sleep(0.02)
        process.terminate()
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert process.returncode == 130 and b"/300" in shown.read(4096)
    assert 0 < len(read_bag(written.parent)["/points"]) == report(written.parent)["processed_frames"] < 300


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_full_disk_gets_one_message_and_keeps_the_finished_frames(tmp_path, capsys, storage):
    bag, limits = write_mcap(tmp_path / "in.mcap", recording(30)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        code = run_bag(bag, "--storage", storage)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (line,) = capsys.readouterr().err.splitlines()
    assert code == 1 and f"{tmp_path / 'out'}: could not be written in full" in line
    topics = read_bag(tmp_path / "out")
    kept = stamps_ms(topics["/points"])
    assert 500_000 - next((tmp_path / "out").glob("out.*")).stat().st_size < 100_000  # less than one more frame
    assert kept == stamps_ms(topics["/depth/image"]) == list(range(0, 100 * len(kept), 100))
    assert f"first {len(kept)} frames" in line
    with BagReader(tmp_path / "out") as written:
        assert len(list(written.records(["/points"]))) == len(kept)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_what_a_kill_would_leave_in_the_middle_of_a_frame_holds_the_frames_before(tmp_path, monkeypatch, storage):
    write = BagWriter.write

    def copied(writer, topic, message_type, recorded_ns, fields):
        write(writer, topic, message_type, recorded_ns, fields)
        if topic == "/depth/image" and recorded_ns == bags.EPOCH_NS + 200 * bags.MS:
            for name in ("for us", "for others"):
                shutil.copytree(tmp_path / "out", tmp_path / name)

    monkeypatch.setattr(BagWriter, "write", copied)
    assert run_bag(write_mcap(tmp_path / "in.mcap", recording(3)), "--storage", storage) == 0
    topics = read_bag(tmp_path / "for others")
    assert stamps_ms(topics["/depth/image"]) == stamps_ms(topics["/points"]) == [0, 100]
    with BagReader(tmp_path / "for us") as left:
        assert [r.recorded_ns for r in left.records(["/points"])] == [m.recorded_ns for m in topics["/points"]]


def test_damage_late_in_the_input_keeps_the_frames_before_it(tmp_path, capsys):
    bag = write_mcap(tmp_path / "in.mcap", recording(4), chunk_size=1)
    data = bytearray(bag.read_bytes())
    data[-100_000] ^= 1
    bag.write_bytes(data)
    assert run_bag(bag) == 1 and "checksum" in capsys.readouterr().err
    assert stamps_ms(read_bag(tmp_path / "out")["/points"]) == [0, 100, 200]


@pytest.mark.parametrize(("name", "write"), [("in.mcap", write_mcap), ("in.db3", write_db3)])
def test_memory_does_not_grow_with_the_frames(tmp_path, monkeypatch, name, write):
    held, process = [], BagRun._frame

    def measured(*arguments):
        if not held:
            tracemalloc.start()
        process(*arguments)
        held.append(tracemalloc.get_traced_memory()[0])
        if len(held) == 60:
            tracemalloc.stop()

    monkeypatch.setattr(BagRun, "_frame", measured)
    bag = write(tmp_path / name, recording(60, truth=True))
    assert run_bag(bag, "--truth-topic", "/truth", "--storage", "sqlite3") == 0
    # The least that a frame could leave behind is its 9 kB centre view.
    assert (min(held[50:]) - min(held[10:20])) / 40 < 4000


def test_a_commit_that_was_cut_short_is_undone(tmp_path):
    whole = write_db3(tmp_path / "whole.db3", recording(2))
    with closing(sqlite3.connect(whole)) as database:
        database.executescript("PRAGMA cache_size = 1; PRAGMA synchronous = OFF")
        database.execute("UPDATE messages SET data = zeroblob(500000)")
        for ending in ("", "-journal"):
            shutil.copy(f"{whole}{ending}", tmp_path / f"cut.db3{ending}")
    with BagReader(tmp_path / "cut.db3") as bag:
        assert [record.data for record in bag.records(["/image_raw"])] == [item.data for item in recording(2)[1:]]
