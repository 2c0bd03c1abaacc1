"""Settings that hold for a whole process. Our commands and nodes make them; the library never does."""

import ctypes
import logging
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
OPENCV_FATAL_ONLY = 1


def tune_process() -> None:
    """Makes frames faster and image libraries quiet. Call it once, early. It cannot be undone.

    glibc then keeps freed memory, so the process stays at its peak size. OpenCV and tifffile log fatal errors only.
    """
    import cv2  # slow, and `synlf --help` does without it

    # Else each large array goes back to the kernel, and faulting it in again costs more than the arithmetic.
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1), (M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
    # Both would print what a SynLFError says better, and a warning for each private TIFF tag, such as ImageJ's.
    getattr(cv2.utils, "logging", cv2).setLogLevel(OPENCV_FATAL_ONLY)  # the function moved between releases
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def release_freed_memory() -> None:
    """Gives back what `tune_process` keeps. Frames of changing sizes leave holes that later ones do not fit."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
