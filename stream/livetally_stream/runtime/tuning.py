"""Tunes the garbage collector, thread switching and malloc for the service and large batches."""

import ctypes
import gc
import platform
import sys

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8  # see mallopt(3)


def tune_process() -> None:
    # Micro-batches make many short-lived objects and no cycles, so frequent collections are wasted.
    gc.set_threshold(20_000, 50, 100)
    gc.freeze()  # what has been imported need never be scanned again, not even at exit
    sys.setswitchinterval(0.001)  # each hop between threads can wait this long
    if platform.libc_ver()[0] == "glibc":
        # By default each micro-batch's buffers go back to the kernel, and are faulted in again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
        mallopt(_M_TOP_PAD, 64 * 2**20)
        mallopt(_M_ARENA_MAX, 1)  # or each thread that has run a turn would keep such buffers
