"""Tuning the C library's allocator, in processes that are nntrace's own."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def reuse_freed_memory() -> None:
    """By default glibc returns each freed column to the kernel, and takes page faults to get the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 1 << 25)
        libc.mallopt(_TRIM_THRESHOLD, 1 << 26)
        libc.mallopt(_ARENA_MAX, 1)  # what one thread frees, the others can use
