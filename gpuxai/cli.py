"""The `gpuxai` command. It exits with 0 on success, and with 2 and one message on bad input."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gpuxai
from gpuxai.connection import add_cluster_options, connected

if TYPE_CHECKING:
    from gpuxai.explainer import Explainer

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        print(f"Wrote {arguments.run(arguments)}")
    except gpuxai.InputError as error:
        print(f"gpuxai: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except OSError as error:
        print(f"gpuxai: error: {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("gpuxai: interrupted", file=sys.stderr)
        return INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpuxai", description=gpuxai.__doc__)
    parser.add_argument("--version", action="version", version=f"gpuxai {gpuxai.__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")

    demo = commands.add_parser("demo", help="train a model on made-up credit records and write its report")
    demo.add_argument("--rows", type=int, default=50_000, metavar="N", help="records to explain (default: 50000)")
    demo.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR", help="the folder (default: demo)")
    demo.set_defaults(run=_demo)

    report = commands.add_parser("report", help="explain a model with every method, as a page and its tables")
    _add_inputs(report)
    report.add_argument("--target", nargs="+", metavar="COLUMN", help="the true outcome, for permutation importance")
    report.add_argument("--scoring", metavar="NAME", help="a scorer's name in scikit-learn (default: accuracy or r2)")
    report.add_argument("--repeats", type=int, default=5, metavar="N", help="shuffles of each column (default: 5)")
    report.set_defaults(run=_report)

    shap = commands.add_parser("shap", help="write each row's SHAP values to a Parquet folder")
    _add_inputs(shap)
    shap.add_argument(
        "--keep", nargs="+", action="extend", metavar="COLUMN", help="columns to write too, such as an ID"
    )
    shap.add_argument("--reasons", type=int, metavar="N", help="add the N features that push hardest toward --adverse")
    shap.add_argument("--adverse", metavar="CLASS", help="a class or, for a regressor, 'high' or 'low'")
    shap.add_argument("--background", metavar="PATH", help="rows to compare with, such as the approved applicants")
    shap.set_defaults(run=_shap)
    return parser


def _add_inputs(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--model", required=True, metavar="FILE", help="a model in its library's own format, or a pickle")
    add("--data", required=True, metavar="PATH", help="a Parquet or CSV file, a folder of them, or a quoted glob")
    add("--out", required=True, metavar="DIR", help="the folder to write")
    add("--allow-pickle", action="store_true", help="load a pickle or joblib file, which runs its code")
    add("--class-names", nargs="+", metavar="LABEL", help="labels in the order of the model's codes (default: sorted)")
    add("--weights", metavar="COLUMN", help="each row's weight")
    add("--offset", nargs="+", metavar="COLUMN", help="each row's base_margin or init_score, one for each output")
    add("--max-rows", type=int, metavar="N", help="explain a seeded sample of this many rows (default: all)")
    add("--seed", type=int, default=0, metavar="N", help="for shuffles and samples (default: 0)")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto", help="default: a GPU where there is one")
    add_cluster_options(command)
    add("--sep", metavar="CHARACTER", help="a CSV file's separator, or 'tab' (default: from its header)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a CSV file's decimal mark (default: from its numbers)")
    add("--encoding", default="utf-8", metavar="NAME", help="a CSV file's encoding (default: utf-8)")


def _demo(arguments: argparse.Namespace) -> Path:
    from gpuxai.demo import run_demo

    return run_demo(arguments.rows, arguments.out)


def _report(arguments: argparse.Namespace) -> Path:
    with _explainer(arguments, arguments.target) as explainer:
        return explainer.report(arguments.out, scoring=arguments.scoring, n_repeats=arguments.repeats)


def _shap(arguments: argparse.Namespace) -> str:
    if (arguments.reasons is None) != (arguments.adverse is None):
        raise gpuxai.InputError("--reasons and --adverse go together.")
    background = arguments.background and _table(arguments, arguments.background)
    with _explainer(arguments, keep=arguments.keep) as explainer:
        explainer.shap_values(background, out=arguments.out, reasons=arguments.reasons, adverse=arguments.adverse)
    return str(arguments.out)


def _table(arguments: argparse.Namespace, path: str) -> Any:
    separator = "\t" if arguments.sep in ("tab", r"\t") else arguments.sep
    return gpuxai.Csv(path, separator, arguments.encoding, arguments.decimal)


@contextmanager
def _explainer(arguments: argparse.Namespace, target: Any = None, keep: Any = None) -> Iterator["Explainer"]:
    with connected(arguments) as client:
        yield gpuxai.Explainer(
            arguments.model,
            _table(arguments, arguments.data),
            _one_or_several(target),
            sample_weight=arguments.weights,
            offset=_one_or_several(arguments.offset),
            keep=keep,
            device=arguments.device,
            client=client,
            random_state=arguments.seed,
            class_names=arguments.class_names,
            max_rows=arguments.max_rows,
            allow_pickle=arguments.allow_pickle,
        )


def _one_or_several(names: list[str] | None) -> Any:
    return names[0] if names and len(names) == 1 else names
