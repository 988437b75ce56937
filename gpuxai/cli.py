"""The `gpuxai` command. It exits with 0 on success, and with 2 and one message on bad input."""

import argparse
import atexit
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import gpuxai
from gpuxai import options
from gpuxai.connection import connected
from gpuxai.report.findings import KINDS

if TYPE_CHECKING:
    from gpuxai.explainer import Explainer

FAILED, BAD_INPUT, FOUND, DIFFERENT, INTERRUPTED = 1, 2, 3, 4, 130


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # Python's last collection would take a second, and frees nothing that exit does not
    try:
        arguments = options.make_parser().parse_args(argv)
        written, status = COMMANDS[arguments.command](arguments)
    except gpuxai.InputError as error:
        _warn(f"error: {error}")
        return BAD_INPUT
    except (OSError, MemoryError) as error:
        _warn(f"error: {error}")
        return FAILED
    except KeyboardInterrupt:
        _warn("interrupted")
        return INTERRUPTED
    print(f"Wrote {written}")
    return status


def _warn(message: str) -> None:
    print(f"gpuxai: {message}", file=sys.stderr)


def _demo(arguments: argparse.Namespace) -> tuple[Any, int]:
    from gpuxai.demo import run_demo

    return run_demo(arguments.rows, arguments.out), 0


def _report(arguments: argparse.Namespace) -> tuple[Any, int]:
    gates, groups = list(dict.fromkeys(arguments.fail_on or [])), options.groups(arguments, "auto")
    for kind in gates:
        if (option := KINDS[kind].needs) and not getattr(arguments, option):
            raise gpuxai.InputError(f"--fail-on {kind} cannot be checked without --{option}.")
    with _explainer(arguments, arguments.target) as explainer:
        review = explainer.review(
            arguments.out,
            scoring=arguments.scoring,
            n_repeats=arguments.repeats,
            groups=groups,
            directions=options.directions(arguments, explainer.output_names),
            by=arguments.by,
        )
    failures = [f"{own.kind}: {own.sentence}" for own in review.findings if own.kind in gates]
    failures += [f"{kind} could not be checked: {why}." for kind, why in review.unchecked.items() if kind in gates]
    for failure in failures:
        _warn(failure)
    return review.page, FOUND if failures else 0


def _rerun(arguments: argparse.Namespace) -> tuple[Any, int]:
    from gpuxai.report.rerun import Rerun

    rerun = Rerun(arguments)
    with connected(arguments) as client:
        explainer = rerun.explainer(client)
        if (changes := rerun.changes(explainer)) and not arguments.allow_changes:
            raise gpuxai.InputError(f"{' '.join(changes)} To go on all the same, pass --allow-changes.")
        for message in (*changes, *rerun.cautions()):
            _warn(message)
        review = rerun.review(explainer)
    same, verdict = rerun.earlier.compare(review.tables)
    print(verdict)
    return review.page, 0 if same else DIFFERENT


def _shap(arguments: argparse.Namespace) -> tuple[Any, int]:
    if (arguments.reasons is None) != (arguments.adverse is None):
        raise gpuxai.InputError("--reasons and --adverse go together.")
    if arguments.background_weight and not arguments.background:
        raise gpuxai.InputError("--background-weight needs --background.")
    groups = options.groups(arguments, None)
    background = arguments.background and gpuxai.Csv(arguments.background, **options.csv_format(arguments))
    with _explainer(arguments, keep=arguments.keep) as explainer:
        explainer.shap_values(
            background,
            groups,
            arguments.conditional,
            arguments.engine,
            arguments.out,
            background_weight=arguments.background_weight,
            reasons=arguments.reasons,
            adverse=arguments.adverse,
            summary=False,
        )
    return arguments.out, 0


COMMANDS = {"demo": _demo, "report": _report, "rerun": _rerun, "shap": _shap}


@contextmanager
def _explainer(arguments: argparse.Namespace, target: Any = None, keep: Any = None) -> Iterator["Explainer"]:
    special_values = options.special_values(arguments)
    with connected(arguments) as client:
        yield gpuxai.Explainer(
            arguments.model,
            gpuxai.Csv(arguments.data, **options.csv_format(arguments)),
            options.one_or_several(target),
            sample_weight=arguments.weights,
            offset=options.one_or_several(arguments.offset),
            keep=keep,
            device=arguments.device,
            client=client,
            random_state=arguments.seed,
            class_names=arguments.class_names,
            special_values=special_values,
            max_rows=arguments.max_rows,
            allow_pickle=arguments.allow_pickle,
        )
