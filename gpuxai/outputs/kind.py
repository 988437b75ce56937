"""A kind of output, and the life of a run that writes one: own the folder, mend it, write aside, move in."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuxai.errors import InputError
from gpuxai.outputs.contents import Contents, in_the_way
from gpuxai.outputs.places import Local, Place, place_of
from gpuxai.outputs.scratch import Scratch
from gpuxai.outputs.stepwise import EARLIER, replace_stepwise, settle
from gpuxai.outputs.swap import swapped

SAVED = "saved"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Draft:
    """An output that is being written."""

    scratch: Scratch
    folder: Path
    """Empty at first, and on this machine. Its files become the output's."""
    saved: Place
    """A folder for workers, not yet made, whose files outlive a run that is stopped."""
    adopted: dict[str, Place] = field(default_factory=dict)
    """The saved files that become the output's too, by their names there."""


class OutputKind(Contents):
    def write_manifest(self, folder: Path, facts: Mapping[str, Any], adopted: Iterable[str] = ()) -> None:
        """To be called last, since it lists the files that are there."""
        (folder / self.manifest).write_bytes(self.listing(facts, {self.manifest, *_files_in(folder), *adopted}))

    @contextmanager
    def staged(self, out: str | os.PathLike[str]) -> Iterator[Path]:
        """An empty folder to write in. If the block ends well, its files replace the earlier output in `out`."""
        with self.drafted(out) as draft:
            yield draft.folder

    @contextmanager
    def drafted(self, given: str | os.PathLike[str]) -> Iterator[Draft]:
        out = place_of(given)
        with _naming_a_full_disk(out), ExitStack() as stack:
            try:
                draft = self._begin(out, stack)
            except OSError as error:
                if error.errno in DISK_FULL:
                    raise
                reason = str(error.strerror or error).rstrip(".")
                raise InputError(f"Cannot write in {out}: {reason}. Choose another folder.") from None
            scratch, resumed = draft.scratch, bool(draft.saved.entries())
            try:
                yield draft
                self._move_in(draft)
            except BaseException as error:
                with suppress(OSError, InputError):
                    # Bad input leaves nothing behind, but does not cost an earlier run its work.
                    worth_keeping = resumed or not isinstance(error, InputError)
                    scratch.clear(keep=[EARLIER, *[SAVED] * worth_keeping])
                    (scratch.folder / SAVED).delete_if_empty()
                raise
            scratch.clear()

    def _begin(self, out: Place, stack: ExitStack) -> Draft:
        if isinstance(out, Local):
            nearest = next(folder for folder in (out.path, *out.path.parents) if os.path.lexists(folder))
            if not nearest.is_dir():
                raise InputError(f"Cannot write in {out}, because {nearest} is not a folder. Choose another path.")
        self.present(out)
        scratch = Scratch(out, self.name)
        if isinstance(scratch.folder, Local) and (scratch.folder.path.is_symlink() or scratch.folder.path.is_file()):
            raise in_the_way(scratch.folder)
        stack.enter_context(scratch.owned())
        settle(self, scratch)
        self.earlier(out)
        scratch.clear(keep=[SAVED])
        if isinstance(scratch.folder, Local):
            (folder := scratch.folder.path / scratch.token).mkdir()
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gpuxai-")))
        return Draft(scratch, folder, scratch.folder / SAVED)

    def _move_in(self, draft: Draft) -> None:
        draft.scratch.check()
        files = {name: Local(draft.folder / name) for name in _files_in(draft.folder)} | draft.adopted
        # Looked at again, because the work is long and the folder may have changed.
        if not swapped(draft.scratch, files, self.earlier(draft.scratch.out)):
            replace_stepwise(self, draft.scratch, files, self.earlier(draft.scratch.out))


@contextmanager
def _naming_a_full_disk(out: Place) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise OSError(
            error.errno,
            f"There is no room to finish {out}: {os.strerror(error.errno)}. No earlier result is lost. "
            "Make room and run the same command again, which resumes from any batches that were finished.",
        ) from None


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
