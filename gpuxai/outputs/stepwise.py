"""Replaces an output file by file, where its folder cannot be swapped.

Meanwhile a marker stands among the files. It is named like them, so that a reader fails on it, and it lists every
file that may be ours. A manifest is the first file to go and the last to come, so a folder with one is whole.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress

from gpuxai.errors import InputError
from gpuxai.outputs.contents import Contents
from gpuxai.outputs.places import Place
from gpuxai.outputs.scratch import Scratch

EARLIER = "earlier"


def replace_stepwise(kind: Contents, scratch: Scratch, files: Mapping[str, Place], earlier: Collection[str]) -> None:
    out, kept, marker = scratch.out, scratch.folder / EARLIER, scratch.folder / "marker"
    note = (
        "gpuxai is replacing these files, or was stopped while it did. Run it again to mend the folder. "
        f"An earlier result is whole where its {kind.manifest} is: here, or else in {kept}."
    )
    marker.write(kind.listing({"note": note}, {*earlier, *files}))
    try:
        scratch.copy(marker, out / kind.marker)
        _fill(kind, scratch, kept, {name: out / name for name in earlier})
        _empty(kind, scratch, out, earlier)
        _fill(kind, scratch, out, files)
    except BaseException:
        # If this fails too, the marker stays for the next run.
        with suppress(OSError, InputError):
            settle(kind, scratch)
        raise
    settle(kind, scratch)


def settle(kind: Contents, scratch: Scratch) -> None:
    """Takes the marker away, if there is one, after putting the earlier result back unless the folder is whole."""
    out, kept = scratch.out, scratch.folder / EARLIER
    if not (marked := kind.listed(out, kind.marker)):
        return
    if not kind.listed(out, kind.manifest):
        _empty(kind, scratch, out, marked & kind.present(out).keys() - {kind.manifest})
        saved = kind.listed(kept, kind.manifest) & kind.present(kept).keys()
        _fill(kind, scratch, out, {name: kept / name for name in saved})
    scratch.delete(kept / kind.manifest)
    kept.delete_folder()
    scratch.delete(out / kind.marker)


def _fill(kind: Contents, scratch: Scratch, folder: Place, files: Mapping[str, Place]) -> None:
    for names in (files.keys() - {kind.manifest}, files.keys() & {kind.manifest}):
        scratch.each(lambda name: scratch.copy(files[name], folder / name), sorted(names))


def _empty(kind: Contents, scratch: Scratch, folder: Place, files: Collection[str]) -> None:
    for names in ({*files} & {kind.manifest}, {*files} - {kind.manifest}):
        scratch.each(lambda name: scratch.delete(folder / name), sorted(names))
