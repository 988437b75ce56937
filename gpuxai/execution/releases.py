"""Checks that a cluster's processes have the client's gpuxai, since another could give other numbers."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from gpuxai.errors import InputError


def _finder() -> Callable[[], str | None]:
    """A local function travels as code, so it can run where gpuxai is missing."""

    def release() -> str | None:
        import hashlib
        import pathlib

        try:
            import gpuxai
        except ImportError:
            return None
        paths = sorted(pathlib.Path(gpuxai.__path__[0]).rglob("*.py"), key=lambda path: path.parts)
        digest = hashlib.sha256("".join(path.read_text("utf-8") for path in paths).encode())
        return f"{getattr(gpuxai, '__version__', 'of no version')} (source {digest.hexdigest()[:8]})"

    return release


own_release = cache(_finder())


def check_release(who: str, theirs: str | None, ours: str | None) -> None:
    if theirs != ours:
        has = f"gpuxai {theirs}" if theirs else "no gpuxai"
        raise InputError(f"{who} has {has}, and the client has gpuxai {ours}. Install the same there, and restart it.")


def check_scheduler(client: Any) -> None:
    check_release(f"The scheduler {client.scheduler.address}", client.run_on_scheduler(_finder()), own_release())


def check_workers(client: Any, addresses: Collection[str]) -> None:
    """One that does not answer is being lost, which is the scheduler's business."""
    for address, release in client.run(_finder(), workers=list(addresses), on_error="ignore").items():
        check_release(f"The worker {address}", release, own_release())
