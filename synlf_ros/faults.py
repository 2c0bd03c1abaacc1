"""From what went wrong to text that ROS can carry. A node may fail before it has imported rclpy, so this needs none."""

MAX_TEXT = 2000
OUT_OF_MEMORY = "Out of memory. Free some, raise the process's limit, or use smaller frames."


def printable(text: str) -> str:
    """Users' text may hold a lone surrogate, on which rclpy fails, or a NUL, at which it cuts the rest off."""
    if len(text) > MAX_TEXT:
        text = f"{text[: MAX_TEXT // 2]} ... {text[-MAX_TEXT // 2 :]}"
    return text.encode(errors="backslashreplace").decode().replace("\0", r"\0")
