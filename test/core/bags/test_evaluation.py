"""Pairing with a true depth, the figures, the exit code and the report."""

import base64
import io
from functools import cache, partial
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mcap.writer import IndexType
from PIL import Image
from support import bags, small_camera
from support.bags import image, read_bag, report, run_bag, write_db3, write_folder, write_mcap

from synlf_core.bags.pairing import StampIndex
from synlf_core.bags.reader import BagReader
from synlf_core.bags.thresholds import Thresholds

TRUTH = "--truth-topic", "/truth"


@cache
def depth_m():
    return small_camera.pipeline()(small_camera.raw()).depth


def frame(at_ms, **options):
    return image(small_camera.raw(), at_ms, **options)


def truth(offset_mm, at_ms, topic="/truth", **options):
    """One against which every depth is wrong by `offset_mm`."""
    return image(np.where(np.isfinite(depth_m()), depth_m() + offset_mm / 1000, 0.7), at_ms, topic=topic, **options)


def record(folder, *messages, name="in.mcap"):
    return write_mcap(folder / name, [bags.calibration(small_camera.calibration(), 0), *messages])


def offsets_mm(folder):
    return {row["frame"]: round(row["mae_mm"]) for row in report(folder / "out")["frames"]}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_figures_are_the_paper_s_per_frame_and_over_all_pixels(tmp_path):
    near_mm = np.full(depth_m().shape, 600, np.uint16)
    near_mm[10:] = 0
    far_m = np.full(depth_m().shape, 0.8, np.float32)
    far_m[0], far_m[1] = np.nan, np.inf
    bag = record(tmp_path, frame(0), image(near_mm, 0, topic="/truth"), frame(50), image(far_m, 50, topic="/truth"))
    assert run_bag(bag, *TRUTH) == 0

    def figures(pairs):
        ours, true = np.array([pair for pair in pairs if np.isfinite(pair[0])], float).T
        return {
            "mae_mm": 1000 * np.mean(abs(ours - true)),
            "rmse_mm": 1000 * np.sqrt(np.mean((ours - true) ** 2)),
            "absrel_percent": 100 * np.mean(abs(ours - true) / true),
            "delta1_percent": 100 * np.mean((ours < 1.25 * true) & (true < 1.25 * ours)),
            "coverage_percent": 100 * len(ours) / len(pairs),
            "false_percent": 100 * sum(abs(z / true - 1) > 0.02 for z, true in pairs) / len(pairs),
        }

    first, second = [(z, 0.6) for z in depth_m()[:10].flat], [(z, 0.8) for z in depth_m()[2:].flat]
    summary = report(tmp_path / "out")
    assert summary["pooled"] == pytest.approx(figures(first + second), rel=1e-5)
    assert [row.pop("stamp_ns") - bags.EPOCH_NS for row in summary["frames"]] == [0, 50 * bags.MS]
    for number, pairs in enumerate((first, second)):
        assert summary["frames"][number] == pytest.approx({"frame": number, **figures(pairs)}, rel=1e-5)
    assert f"{summary['pooled']['rmse_mm']:.2f}" in Page(tmp_path / "out/report.html").text


def test_frames_pair_by_stamp_and_the_page_shows_the_worst(tmp_path, capsys):
    bag = record(
        tmp_path,
        *(truth(10, 1, stamp_ms=100), frame(100)),  # recorded long before its frame
        *(frame(200), truth(50, 9000, stamp_ms=200)),  # and long after
        *(frame(300), truth(99, 296), truth(30, 302)),
        *(frame(400), truth(99, 406)),
        *(frame(500), truth(99, 500, data=b"short")),
        *(frame(600), truth(99, 600)._replace(data=b"\0\1\0\0")),
        *(frame(700, stamp_ms=100), truth(20, 701, stamp_ms=100)),  # time has jumped back
        *(image(np.zeros_like(small_camera.raw()), 800), truth(0, 800)),
    )
    assert run_bag(bag, *TRUTH) == 0
    rows = report(tmp_path / "out")["frames"]
    assert {row["frame"]: round(row["mae_mm"]) for row in rows[:-1]} == {0: 10, 1: 50, 2: 30, 6: 20}
    assert (rows[-1]["mae_mm"], rows[-1]["coverage_percent"]) == (None, 0)
    assert "Did not score frame 4: /truth" in capsys.readouterr().err
    assert len(read_bag(tmp_path / "out")["/depth/image"]) == 8

    page = Page(tmp_path / "out/report.html")
    pictures = [attributes for tag, attributes in page.tags if tag == "img"]
    assert [picture["alt"].split(":")[0] for picture in pictures[1:]] == ["Frame 7", "Frame 1", "Frame 2", "Frame 6"]
    for picture in pictures:
        assert np.std(Image.open(io.BytesIO(base64.b64decode(picture["src"].split("image/png;base64,")[1])))) > 10
    assert not any({"href", "src"} & set(attributes) for tag, attributes in page.tags if tag != "img")
    assert "5 scored, 3 with no truth" in page.text


WRITERS = (
    ("a.mcap", partial(write_mcap, chunk_size=200)),
    ("a.mcap", partial(write_mcap, use_chunking=False, index_types=IndexType.NONE)),
    ("a.db3", write_db3),
    ("a", partial(write_folder, files=2)),
)
times = st.tuples(st.integers(0, 12), st.integers(0, 12))


@settings(max_examples=40, suppress_health_check=[HealthCheck.too_slow])
@given(st.sampled_from(WRITERS), st.lists(times, min_size=2, max_size=8), st.lists(times, min_size=1, max_size=8))
def test_any_order_of_questions_finds_the_nearest_stamp(tmp_path_factory, writer, stored, asked):
    name, write = writer
    stored = stored if name == "a" else sorted(stored)
    messages = [image(np.uint8([[at, stamp]]), at, stamp) for at, stamp in stored]
    with BagReader(write(tmp_path_factory.mktemp("bag") / name, messages)) as bag:
        index = StampIndex(bag, "/image_raw")
        for at, stamp in asked:
            found = index.nearest(bags.EPOCH_NS + stamp * bags.MS, bags.EPOCH_NS + at * bags.MS, 2 * bags.MS)
            best = min((abs(other - stamp), abs(when - at)) for when, other in stored)
            gaps = found and (abs(int(found.data[1]) - stamp), abs(int(found.data[0]) - at))
            assert gaps == (best if best[0] <= 2 else None)


@pytest.mark.parametrize(("limit", "code", "verdict"), [(10.1, 0, "passed"), (9.9, 3, "FAILED")])
def test_a_threshold_sets_the_exit_code(tmp_path, capsys, limit, code, verdict):
    assert run_bag(record(tmp_path, frame(0), truth(10, 0)), *TRUTH, "--max-mae-mm", limit) == code
    assert f"{verdict}: --max-mae-mm {limit}, measured 10" in capsys.readouterr().out
    assert report(tmp_path / "out")["passed"] is (code == 0)


@pytest.mark.parametrize("name", Thresholds.model_fields)
def test_each_threshold_passes_at_its_limit_and_fails_beyond_it_or_with_no_figure(name):
    def passes(value):
        figures = {"skipped_frames": 0, "error_frames": 0, name[4:]: value}
        return all(check.passed for check in Thresholds(**{name: 5}).check(figures))

    below, above = (True, False) if name.startswith("max") else (False, True)
    assert [passes(value) for value in (4, 5, 6, np.nan)] == [below, True, above, False]


@pytest.mark.parametrize(("allowed", "code"), [((), 3), (("--max-skipped-frames", 1), 0)])
def test_an_unusable_frame_fails_a_gated_run_unless_allowed(tmp_path, allowed, code):
    bag = record(tmp_path, frame(0), truth(1, 0), frame(50, data=b""))
    assert run_bag(bag, *TRUTH, "--min-scored-frames", 1, *allowed) == code


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: truth(0, 20), "raise --max-gap-ms"),
        (lambda: image(depth_m()[:20], 0, topic="/truth"), "is 64x20 pixels, but ours is 64x48"),
        (lambda: frame(0, topic="/truth"), "32FC1, 16UC1"),
    ],
)
def test_scoring_nothing_is_an_error_that_keeps_the_depth(tmp_path, capsys, make, message):
    assert run_bag(record(tmp_path, frame(0), make()), *TRUTH) == 1
    assert message in capsys.readouterr().err and len(read_bag(tmp_path / "out")["/depth/image"]) == 1
    assert not report(tmp_path / "out")["passed"]


def test_the_allowed_gap_can_be_widened(tmp_path):
    assert run_bag(record(tmp_path, frame(0), truth(7, 20)), *TRUTH, "--max-gap-ms", 20) == 0
    assert offsets_mm(tmp_path) == {0: 7}


def test_names_from_the_bag_stay_text_in_the_report(tmp_path):
    raw_topic, truth_topic = "/<script>alert(1)</script>", '/"><iframe src=x>{{7*7}}$\\é$'
    encoding, name = "<svg onload=x>", "<marquee>&amp;.mcap"
    frames = frame(0, topic=raw_topic), frame(9, topic=raw_topic, encoding=encoding)
    bag = record(tmp_path, *frames, truth(1, 0, topic=truth_topic), name=name)
    assert run_bag(bag, "--image-topic", raw_topic, "--truth-topic", truth_topic) == 0
    page = Page(tmp_path / "out/report.html")
    assert not {"script", "iframe", "svg", "marquee"} & {tag for tag, _ in page.tags}
    assert all(text in page.text for text in (raw_topic, truth_topic, encoding, name))
    assert report(tmp_path / "out")["truth_topic"] == truth_topic
