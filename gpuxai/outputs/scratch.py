"""The hidden folder in which one run at a time prepares an output, and which the next run finds after a kill."""

import hashlib
import os
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from gpuxai.errors import InputError
from gpuxai.outputs.places import Local, Place

LOCK, OWNER = "lock", "owner"
BEAT_SECONDS, SILENT_BEATS = 5.0, 6
REQUESTS_AT_ONCE = 16


def is_owner(folder: Place, token: str) -> bool:
    return ((folder / OWNER).read() or b"").startswith(token.encode())


def _flock(handle: BinaryIO) -> bool:
    """Raises BlockingIOError if another has the lock."""
    try:
        import fcntl

        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except (ImportError, OSError):
        return False
    return True


class Scratch:
    """The file `owner` names the run that may change the output, and is read before every change.

    A live owner holds a file lock. Where there are none, as in an object store, it keeps rewriting `owner` instead.
    """

    def __init__(self, out: Place, kind: str) -> None:
        self.out, self.name, self.token = out, f".gpuxai-{kind}", secrets.token_hex(8)
        self.folder = self._location()

    def _beside(self, out: Local) -> Local:
        return Local(out.path.parent / f"{self.name}-{hashlib.sha256(os.fsencode(out.path.name)).hexdigest()[:12]}")

    def _location(self) -> Place:
        """In the output's folder, which is all that workers are sure to share. Beside it until there is one."""
        if isinstance(self.out, Local):
            beside = self._beside(self.out)
            if beside.entries().keys() - {LOCK} or not self.out.path.exists():
                return beside
        return self.out / self.name

    def move_beside(self, out: Local) -> None:
        """Fails at a mount point, and in a folder that may not be written."""
        shutil.copymode(out.path, str(self.folder))
        self.move_to(self._beside(out))

    def move_to(self, folder: Place) -> None:
        os.rename(str(self.folder), str(folder))
        self.folder = folder

    @contextmanager
    def owned(self) -> Iterator[None]:
        with ExitStack() as stack:
            if isinstance(self.folder, Local):
                for folder in reversed(self.folder.path.parents):
                    if not folder.exists():
                        stack.callback(Local(folder).delete_if_empty)
            try:
                self.folder.make()
            except FileExistsError:  # it was there, and was deleted that instant
                raise self._taken() from None
            stack.callback(lambda: self.folder.delete_if_empty())
            locked = self._lock(stack)
            if not locked:
                self._wait_for_silence()
            if isinstance(self.out, Local) and (beside := self._beside(self.out)) != self.folder:
                # A run that was killed as it tidied up leaves its lock there. Only a lock's holder may delete it.
                with suppress(OSError), open(beside.path / LOCK, "r+b") as handle:
                    _flock(handle)
                    (beside / LOCK).delete()
                beside.delete_if_empty()
            self._sign(0)
            stack.callback(self._resign)
            if not locked:
                stop = threading.Event()
                heart = threading.Thread(target=self._beat, args=[stop], name="gpuxai-owner", daemon=True)
                heart.start()
                stack.callback(heart.join)
                stack.callback(stop.set)
            yield

    def _lock(self, stack: ExitStack) -> bool:
        """Whether there are file locks here."""
        if not isinstance(self.folder, Local):
            return False
        try:
            handle = stack.enter_context(open(self.folder.path / LOCK, "ab"))  # noqa: SIM115
            locked = _flock(handle)
        except (BlockingIOError, FileNotFoundError):
            raise self._taken() from None
        opened = os.fstat(handle.fileno())
        if not locked:
            handle.close()

        def is_current() -> bool:
            with suppress(FileNotFoundError):
                return os.path.samestat(opened, os.stat(str(self.folder / LOCK)))
            return False

        stack.callback(lambda: is_current() and (self.folder / LOCK).delete())
        # A run that was just ending may have moved this folder, or deleted the file that is now locked.
        if self.folder != self._location() or not is_current():
            raise self._taken()
        return locked

    def _wait_for_silence(self) -> None:
        """No clocks are compared, since those of two machines may differ."""
        seen = (self.folder / OWNER).read()
        for _ in range(SILENT_BEATS if seen else 0):
            time.sleep(BEAT_SECONDS)
            if (self.folder / OWNER).read() != seen:
                raise self._taken()

    def _sign(self, beat: int) -> None:
        (self.folder / OWNER).write(f"{self.token} {beat}".encode())

    def _beat(self, stop: threading.Event) -> None:
        while not stop.wait(BEAT_SECONDS):
            with suppress(OSError):
                if is_owner(self.folder, self.token):
                    self._sign(time.monotonic_ns())

    def _resign(self) -> None:
        with suppress(OSError, InputError):
            self.check()
            (self.folder / OWNER).delete()

    def _taken(self) -> InputError:
        return InputError(f"Another run is writing in {self.out}. Wait for it to end, or choose another folder.")

    def check(self) -> None:
        if not is_owner(self.folder, self.token):
            raise InputError(
                f"Another run has taken over {self.out}, or {self.folder} was deleted. Run this one again."
            )

    def copy(self, source: Place, target: Place) -> None:
        self.check()
        target.copy_from(source, self.folder / "spare")

    def delete(self, file: Place) -> None:
        self.check()
        file.delete()

    def each(self, action: Callable[[str], None], names: Iterable[str]) -> None:
        """Several at once where each is a request."""
        if isinstance(self.out, Local):
            list(map(action, names))
            return
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            list(pool.map(action, names))

    def clear(self, keep: Collection[str] = ()) -> None:
        for name, sort in self.folder.entries().items():
            if name not in (LOCK, OWNER, *keep):
                self.check()
                place = self.folder / name
                (place.delete_folder if sort == "folder" else place.delete)()
