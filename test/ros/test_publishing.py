import pytest

from synlf_ros import publishing


class BusyPublisher:
    def __init__(self, refusals):
        self.refusals, self.sent = refusals, []

    def publish(self, message):
        self.refusals -= 1
        if self.refusals >= 0:
            raise RuntimeError("Failed to publish: cannot publish data")
        self.sent.append(message)


@pytest.mark.parametrize("refusals", [0, 3])
def test_a_message_is_sent_once_when_the_middleware_has_room(refusals):
    publisher = BusyPublisher(refusals)
    publishing.publish(publisher, "frame")
    assert publisher.sent == ["frame"]


def test_a_lasting_refusal_is_raised(monkeypatch):
    monkeypatch.setattr(publishing, "RETRIES", 2)
    with pytest.raises(RuntimeError, match="cannot publish"):
        publishing.publish(BusyPublisher(3), "frame")
