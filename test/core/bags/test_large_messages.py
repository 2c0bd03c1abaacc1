"""Messages of a megabyte or more take a path of their own, with no copy and past the page cache."""

import errno
import os
import resource
import shutil
from itertools import count, islice

import numpy as np
import pytest
from mcap.reader import make_reader
from support import bags
from support.bags import read_bag, stamps_ms, values, write_mcap

from synlf_core.bags import storage, uncached
from synlf_core.bags.mcap_layout import ENDING
from synlf_core.bags.read_ahead import MOST_RECORDS, read_ahead
from synlf_core.bags.reader import BagReader, Record
from synlf_core.bags.writer import BagWriter, WriteError
from synlf_core.errors import SynLFError
from synlf_core.messages import cloud_fields, image_fields, read_frame
from synlf_core.messages.typestore import CLOUD, IMAGE

FRAMES = np.random.default_rng(0).random((3, 521, 613), np.float32)


def write_frames(folder, kind="mcap"):
    with BagWriter(folder, kind) as out:
        for at_ms, frame in enumerate(FRAMES):
            at_ns, stamped = bags.EPOCH_NS + at_ms * bags.MS, {"header": bags.header(at_ms, "x" * at_ms)}
            out.write("/large", IMAGE, at_ns, stamped | image_fields(frame))
            out.write("/small", IMAGE, at_ns, stamped | image_fields(frame[:2, :3]))
            cloud = cloud_fields(np.dstack([frame] * 3)[::2], np.zeros((*frame.shape, 3), np.uint8)[::2])
            out.write("/points", CLOUD, at_ns, stamped | cloud | {"is_dense": True})
            out.finish_frame()


def whole_frames_in(folder):
    topics = read_bag(folder)
    kept = len(topics["/large"])
    assert [stamps_ms(items) for items in topics.values()] == [list(range(kept))] * 3
    for index, frame in enumerate(FRAMES[:kept]):
        assert np.array_equal(values(topics["/large"][index]), frame)
        assert np.array_equal(values(topics["/small"][index]), frame[:2, :3])
        assert np.array_equal(values(topics["/points"][index])[..., 2], frame[::2])
        assert topics["/points"][index].data.is_dense
    return kept


def frames_read(path, from_ns=None):
    with BagReader(path) as bag:
        messages = [record.message() for record in bag.records(["/large"], from_ns)]
    return [message.data.view("<f4").reshape(FRAMES[0].shape) for message in messages]


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
def test_other_readers_and_ours_get_what_was_written(tmp_path, kind):
    write_frames(tmp_path / "out", kind)
    assert whole_frames_in(tmp_path / "out") == 3
    assert np.array_equal(frames_read(tmp_path / "out"), FRAMES)
    assert np.array_equal(frames_read(tmp_path / "out", bags.EPOCH_NS + bags.MS), FRAMES[1:])


def test_the_index_is_laid_out_as_rosbags_would_have_it(tmp_path, monkeypatch):
    def summary(folder):
        with BagWriter(folder) as out:
            out.write("/large", IMAGE, 1, {"header": bags.header(0)} | image_fields(FRAMES[0, :1]))
            out.finish_frame()
            for at_ns in (3, 2):
                out.write("/large", IMAGE, at_ns, {"header": bags.header(0)} | image_fields(FRAMES[0]))
        with (folder / "out.mcap").open("rb") as file:
            return make_reader(file).get_summary(), file.seek(0) or file.read()

    ours = summary(tmp_path / "ours/out")
    monkeypatch.setattr(storage, "CHUNK_BYTES", 2**30)
    theirs = summary(tmp_path / "theirs/out")
    assert len(ours[0].chunk_indexes) == 3 and ours[1] == theirs[1]


def test_a_file_system_with_no_direct_writes_gets_ordinary_ones(tmp_path, monkeypatch):
    def refusing(path, flags, *more, plain=os.open, **options):
        if flags & os.O_DIRECT:
            raise OSError(errno.EINVAL, "Invalid argument")
        return plain(path, flags, *more, **options)

    monkeypatch.setattr(os, "open", refusing)
    write_frames(tmp_path / "out")
    assert whole_frames_in(tmp_path / "out") == 3


def test_a_kill_after_any_write_would_leave_whole_frames(tmp_path, monkeypatch):
    write, left, metadata = uncached._write, [], tmp_path / "out/metadata.yaml"

    def copied(*arguments):
        write(*arguments)
        if metadata.exists():
            left.append(shutil.copy(tmp_path / "out/out.mcap", tmp_path / f"{len(left)}.mcap"))

    monkeypatch.setattr(uncached, "_write", copied)
    write_frames(tmp_path / "out")
    counts = []
    for path in left:
        found = frames_read(path)
        assert np.array_equal(found, FRAMES[: len(found)])
        if path.read_bytes().endswith(ENDING) or path == left[-1]:  # all but the moment at which the ending moves
            assert len(list(bags._read_mcap(path))) == 3 * len(found)
        counts.append(len(found))
    assert counts == sorted(counts) and set(counts) == {1, 2, 3}


def test_a_disk_that_fills_during_the_last_frame_is_reported(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000_000, limits[1]))
    try:
        with pytest.raises(WriteError, match="first 2 frames"):
            write_frames(tmp_path / "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert whole_frames_in(tmp_path / "out") == 2


@pytest.mark.parametrize("compression", ["NONE", "ZSTD", "LZ4"])
def test_a_recording_is_read_in_the_order_of_its_times(tmp_path, compression):
    messages = [bags.image(FRAMES[at_ms], at_ms, topic="/large") for at_ms in (2, 0, 1)]
    path = write_mcap(tmp_path / "in.mcap", messages, compression, chunk_size=2_000_000)
    assert np.array_equal(frames_read(path), FRAMES)


@pytest.mark.parametrize("topic", ["/odd", "/even"])
def test_wide_pixels_are_aligned_wherever_they_lie_in_the_file(tmp_path, topic):
    pixels = FRAMES[0].view(np.uint16)
    with BagReader(write_mcap(tmp_path / "in.mcap", [bags.image(pixels, 0, topic=topic)])) as bag:
        (frame,) = (read_frame(record.message()) for record in bag.records([topic]))
    assert frame.pixels.flags.aligned and np.array_equal(frame.pixels, pixels)


def records(topics):
    return (Record(topic, "", number, b"") for number, topic in enumerate(topics))


def test_reading_ahead_gives_all_that_came_before_an_error():
    def damaged():
        yield from records(["/tf", "/frame", "/frame", "/tf"])
        raise SynLFError("damaged")

    ahead = read_ahead(damaged(), "/frame")
    assert [record.recorded_ns for record in islice(ahead, 4)] == [0, 1, 2, 3]
    with pytest.raises(SynLFError, match="damaged"):
        next(ahead)


@pytest.mark.parametrize(("topic", "read"), [("/frame", 2), ("/tf", 2 * MOST_RECORDS)])
def test_reading_ahead_stops_at_the_next_frame_or_at_a_limit(topic, read):
    source = records(topic for _ in count())
    ahead = read_ahead(source, "/frame")
    next(ahead)
    ahead.close()
    assert next(source).recorded_ns == read
