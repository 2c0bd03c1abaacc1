"""Publishing that outlasts a busy middleware."""

import time
from contextlib import suppress
from typing import Any

from rclpy.publisher import Publisher

RETRIES, RETRY_S = 200, 0.005


def publish(publisher: Publisher, message: Any) -> None:
    """Fast DDS has one spare buffer a publisher, and refuses a message while its resending thread still holds that."""
    for _ in range(RETRIES):
        with suppress(RuntimeError):  # rclpy's RCLError
            publisher.publish(message)
            return
        time.sleep(RETRY_S)
    publisher.publish(message)
