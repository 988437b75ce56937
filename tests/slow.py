"""A model that notes which processes call it, and that can dawdle or die."""

import os
import signal
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 120


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)
    return found


@dataclass
class Noted:
    folder: Path | None = None
    seconds: float = 0
    fatal_call: int = 0
    """The first worker to make this many calls is killed."""
    slow_until_callers: int = 0
    """Until this many workers have called it, each call takes ten seconds."""

    def __post_init__(self):
        self.home = os.getpid()

    def __setstate__(self, state):
        vars(self).update(state)
        self._note("opened")

    def _note(self, what):
        if self.folder and os.getpid() != self.home:
            (self.folder / f"{what}.{os.getpid()}.{uuid.uuid4().hex}").touch()

    def calls(self, what="called"):
        return [int(path.name.split(".")[1]) for path in self.folder.glob(f"{what}.*")] if self.folder else []

    def callers(self):
        return set(self.calls())

    def __call__(self, rows):
        self._note("called")
        time.sleep(self.seconds)
        if os.getpid() != self.home:
            if self.fatal_call and self.calls().count(os.getpid()) == self.fatal_call:
                self._die_once()
            for _ in range(100):
                if len(self.callers()) >= self.slow_until_callers:
                    break
                time.sleep(0.1)
        return rows[:, 0] * rows[:, 1] + rows[:, 2] ** 2

    def _die_once(self):
        try:
            with (self.folder / "died").open("x") as file:
                file.write(str(os.getpid()))
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)
