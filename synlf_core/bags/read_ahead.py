"""Reading and unpacking the next frame while this one is computed."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from synlf_core.bags.reader import Record

MOST_RECORDS = 1000
"""Transforms may go on for long with no frame among them."""


def read_ahead(records: Iterator[Record], frame_topic: str) -> Generator[Record, None, None]:
    """The same records, and then any error. Close this before their bag."""

    def read_to_next_frame(batch: list[Record]) -> None:
        for record in islice(records, MOST_RECORDS):
            batch.append(record)
            if record.topic == frame_topic:
                return

    with ThreadPoolExecutor(1, "synlf-read") as reader:
        coming: list[Record] = []
        reading = reader.submit(read_to_next_frame, coming)
        while not (error := reading.exception()) and coming:
            ready, coming = coming, []
            reading = reader.submit(read_to_next_frame, coming)
            yield from ready
    yield from coming
    if error:
        raise error
