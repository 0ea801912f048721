"""Two hints to glibc's allocator. Other allocators are left alone."""

import ctypes

import numpy as np


def keep_freed() -> None:
    """Freeing one large block teaches it to reuse smaller ones, and not to fault each one in afresh."""
    np.empty(30 << 20, np.uint8)


def release_freed() -> None:
    """Give back what a finished stage has freed, which the next stage's larger arrays could not reuse."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
