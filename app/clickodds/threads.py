"""Using every core. Kernels and Polars release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(n_jobs: int | None) -> int:
    return n_jobs if n_jobs and n_jobs > 0 else core_count()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), thread_name_prefix="kernel")


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`function` must not call this itself."""
    work = list(items)
    return list(_pool().map(function, work) if len(work) > 1 else map(function, work))


def ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Each item is made while the one before it is being used. None of them may be None."""
    with ThreadPoolExecutor(1, "ahead") as maker:
        coming = maker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = maker.submit(next, items, None)
            yield item


def spans(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
