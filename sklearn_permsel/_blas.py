"""Keeping BLAS to one thread while a search runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # Finding the libraries takes milliseconds.
_lock, _limit = Lock(), ExitStack()
_n_searches = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Leave the cores to `n_jobs`: on small products, BLAS threads cost several times the work.

    The limit holds for the whole process, so of concurrent searches the last one lifts it.
    """
    global _n_searches
    with _lock:
        if not _n_searches:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _n_searches += 1
    try:
        yield
    finally:
        with _lock:
            _n_searches -= 1
            if not _n_searches:
                _limit.close()
