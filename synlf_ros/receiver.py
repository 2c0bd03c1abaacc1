"""A subscription that no message can stop, whatever its size or content."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription
from rclpy.waitable import NumberOfEntities, Waitable
from rosbags.serde import SerdeError

from synlf_core.errors import SynLFError
from synlf_core.messages.typestore import typestore
from synlf_ros.faults import OUT_OF_MEMORY
from synlf_ros.reporting import ErrorLog


class Serialised(NamedTuple):
    """rclpy's deserialiser would copy each message twice more, even one to be dropped, and crash if memory ran out."""

    data: bytes
    message_type: type
    number: int | None
    """Its publisher's count, where the middleware passes that on."""

    def message(self) -> Any:
        """Its arrays are views of `data`."""
        name = f"{self.message_type.__module__.partition('.')[0]}/msg/{self.message_type.__name__}"
        try:
            return typestore().deserialize_cdr(memoryview(self.data), name)
        except SerdeError:
            raise SynLFError(f"It is not a whole {name} with UTF-8 text. Check its publisher.") from None


class _AllButSubscriptions(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return not isinstance(entity, Subscription)


class Receiver(Waitable):
    """Takes the messages itself: once the executor has failed to copy one, it never serves that subscription again."""

    def __init__(
        self,
        node: Node,
        message_type: type,
        topic: str,
        callback: Callable[[Serialised], None],
        qos: QoSProfile,
        **options: Any,
    ) -> None:
        super().__init__(_AllButSubscriptions())
        self._node, self._callback, self._log_error = node, callback, ErrorLog(node)
        self._subscription = node.create_subscription(
            message_type, topic, callback, qos, callback_group=self.callback_group, raw=True, **options
        )
        self._index = 0
        node.add_waitable(self)

    def destroy(self) -> None:
        self._node.remove_waitable(self)
        self._node.destroy_subscription(self._subscription)

    def __enter__(self) -> None:
        self._subscription.handle.__enter__()

    def __exit__(self, *exception: object) -> None:
        self._subscription.handle.__exit__(*exception)

    def get_num_entities(self) -> NumberOfEntities:
        return NumberOfEntities(num_subs=1)

    def add_to_wait_set(self, wait_set: Any) -> None:
        self._index = wait_set.add_subscription(self._subscription.handle)

    def is_ready(self, wait_set: Any) -> bool:
        return wait_set.is_ready("subscription", self._index)

    def take_data(self) -> tuple[bytes, dict[str, Any]] | None:
        try:
            with self:
                return self._subscription.handle.take_message(self._subscription.msg_type, True)
        except (MemoryError, RuntimeError):  # the latter is pybind11's, for bytes that it cannot allocate
            self._log_error(f"Lost a message on {self._subscription.topic_name}. {OUT_OF_MEMORY}")
            return None

    async def execute(self, taken: tuple[bytes, dict[str, Any]] | None) -> None:
        if taken:
            data, info = taken
            self._callback(Serialised(data, self._subscription.msg_type, info.get("publication_sequence_number")))
