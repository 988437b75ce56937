"""Writes small SHAP folders in processes that are killed at a chosen step. Forking makes each one cheap."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from gpuxai.outputs import OutputKind, scratch, swap
from gpuxai.outputs.places import Url

KIND = OutputKind("shap", "_manifest.json", ["part-*.parquet"])
CHANGES = {"os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir", "shutil.copyfile"}


def write(out, source):
    with KIND.staged(out) as folder:
        for path in Path(source).iterdir():
            (folder / path.name).write_bytes(path.read_bytes())
        KIND.write_manifest(folder, {})


def mend(out):
    """A run that gives up as soon as it has begun."""
    try:
        with KIND.staged(out):
            raise StopIteration
    except StopIteration:
        pass


def refuse(*arguments):
    raise OSError("not on this file system")


@contextmanager
def killer():
    """Gives `killed(out, source, step)`, which is false if the run ended before that step."""
    with subprocess.Popen(
        [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as parent:

        def killed(out, source, step, plain=False):
            print(json.dumps([str(out), str(source), step, plain]), file=parent.stdin, flush=True)
            status = int(parent.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            return bool(status)

        yield killed


def _run(out, source, last_step, plain):
    steps = count()

    def step():
        if next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def counted(function):
        return lambda *arguments: (step(), function(*arguments))[1]

    scratch.BEAT_SECONDS, scratch.SILENT_BEATS = 60, 0
    swap.exchange = counted(swap.exchange)
    if plain:
        swap.exchange = os.link = refuse
    if "://" in out:
        Url.copy_from, Url.delete = counted(Url.copy_from), counted(Url.delete)
    else:
        sys.addaudithook(lambda event, _: event in CHANGES and step())
    write(out, source)


if __name__ == "__main__":
    for line in sys.stdin:
        arguments = json.loads(line)
        if arguments[0].startswith("s3://"):
            import s3fs  # noqa: F401
        if not (child := os.fork()):
            _run(*arguments)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
