"""Telling a verbose fit that it waits for the compiler."""

from typing import Any

from numba.core.event import Listener, register

from ..._parallel import say_if_verbose

_NOTICE = "Compiling the forest for this kind of fit. That takes some seconds, and is then cached."


class _Announcer(Listener):
    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"] is self._dispatcher:
            say_if_verbose(_NOTICE)

    def on_end(self, event: Any) -> None:
        pass


def announce_compiles(dispatcher: Any) -> None:
    """Announce each compilation of this function. Numba sends no event for a load from disk."""
    register("numba:compile", _Announcer(dispatcher))
