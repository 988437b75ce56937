"""The command's options, and what they are as the API's arguments. Nothing heavy is imported, so help is instant."""

import argparse
from typing import Any, NoReturn

import gpuxai
from gpuxai.connection import add_cluster_options
from gpuxai.errors import InputError
from gpuxai.report.findings import KINDS

DIRECTIONS = "increasing", "decreasing"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="gpuxai", description=gpuxai.__doc__)
    parser.add_argument("--version", action="version", version=f"gpuxai {gpuxai.__version__}")
    commands = parser.add_subparsers(required=True, dest="command", metavar="command")

    add = commands.add_parser("demo", help="train a model on made-up credit records and write its report").add_argument
    add("--rows", type=int, default=50_000, metavar="N", help="records to explain (default: 50000)")
    add("--out", default="demo", metavar="DIR", help="the folder (default: demo)")

    report = commands.add_parser("report", help="explain a model with every method, as a page and its tables")
    _add_inputs(report, required=True)
    _add_outcomes(report)
    _add_features(report, "auto")
    add = report.add_argument
    add("--scoring", **_several("NAME"), help="scorers, by scikit-learn's names (default: accuracy or r2)")
    add("--repeats", type=int, default=5, metavar="N", help="shuffles of each column (default: 5)")
    add(
        "--direction",
        **_repeated("FEATURE WAY", "CLASS"),
        help="a feature's expected direction, 'increasing' or 'decreasing', and with several outputs for which",
    )
    add("--fail-on", **_several("KIND"), choices=list(KINDS), help=f"exit with 3 on findings of: {', '.join(KINDS)}")

    rerun = commands.add_parser(
        "rerun",
        help="make a report again from its manifest, and compare the tables",
        description="Files, columns and formats are the manifest's, unless they are given here.",
    )
    rerun.add_argument("manifest", metavar="MANIFEST", help="a report's manifest.json, or its folder")
    _add_inputs(rerun, required=False)
    _add_outcomes(rerun)
    rerun.add_argument("--allow-changes", action="store_true", help="go on if the model's or the data's hash differs")

    shap = commands.add_parser("shap", help="write each row's SHAP values to a Parquet folder")
    _add_inputs(shap, required=True)
    _add_features(shap, "none")
    add = shap.add_argument
    add("--keep", **_several("COLUMN"), help="columns to write too, such as an ID")
    add("--reasons", type=int, metavar="N", help="add the N features that push hardest toward --adverse")
    add("--adverse", metavar="CLASS", help="a class or, for a regressor, 'high' or 'low'")
    add("--background", metavar="PATH", help="rows to compare with, such as the approved applicants")
    add("--background-weight", metavar="COLUMN", help="each background row's weight")
    add("--conditional", action="store_true", help="observational values, which respect the background's correlations")
    add("--engine", choices=["auto", "gpuxai", "xgboost"], default="auto", help="whose TreeSHAP (default: the faster)")
    return parser


def _several(metavar: str) -> dict[str, Any]:
    return {"nargs": "+", "action": "extend", "metavar": metavar}


def _repeated(*metavar: str) -> dict[str, Any]:
    """Words and not `a=b,c`, so that a name can hold any character."""
    return {"nargs": "+", "action": "append", "default": [], "metavar": metavar}


def _add_inputs(command: argparse.ArgumentParser, required: bool) -> None:
    add = command.add_argument
    add("--model", required=required, metavar="FILE", help="a model in its library's own format, or a pickle")
    add("--data", required=required, metavar="PATH", help="a Parquet or CSV file, a folder of them, or a quoted glob")
    add("--out", required=True, metavar="DIR", help="the folder to write")
    add("--allow-pickle", action="store_true", help="load a pickle or joblib file, which runs its code")
    add("--class-names", nargs="+", metavar="LABEL", help="labels in the order of the model's codes (default: sorted)")
    add("--weights", metavar="COLUMN", help="each row's weight")
    add("--offset", nargs="+", metavar="COLUMN", help="each row's base_margin or init_score, one for each output")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto", help="default: a GPU where there is one")
    add_cluster_options(command)
    add("--sep", metavar="CHARACTER", help="a CSV file's separator, or 'tab' (default: from its header)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a CSV file's decimal mark (default: from its numbers)")
    add("--encoding", metavar="NAME", help="a CSV file's encoding (default: utf-8)")


def _add_outcomes(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--target", nargs="+", metavar="COLUMN", help="the true outcome, for performance and permutation importance")
    add("--by", metavar="COLUMN", help="also explain each segment, such as each product")


def _add_features(command: argparse.ArgumentParser, groups: str) -> None:
    add = command.add_argument
    add("--max-rows", type=int, metavar="N", help="explain a seeded sample of this many rows (default: all)")
    add("--seed", type=int, default=0, metavar="N", help="for shuffles and samples (default: 0)")
    add("--special-values", **_repeated("FEATURE VALUE", "VALUE"), help="a feature's sentinel codes, such as Age -500")
    either = command.add_mutually_exclusive_group().add_argument
    either("--group", **_repeated("NAME FEATURE", "FEATURE"), help="features to explain as one")
    either("--groups", choices=["auto", "none"], help=f"whether to group correlated features (default: {groups})")


def special_values(arguments: argparse.Namespace) -> dict[str, list[str]]:
    return _by_first_word("--special-values", "a feature and its values, as in Age -500", arguments.special_values)


def groups(arguments: argparse.Namespace, default: str | None) -> Any:
    named = _by_first_word("--group", "a name and its features, as in money income debt", arguments.group)
    return named or {None: default, "auto": "auto", "none": None}[arguments.groups]


def _by_first_word(option: str, form: str, uses: list[list[str]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for key, *rest in uses:
        if not rest:
            raise InputError(f"{option} takes {form}.")
        found.setdefault(key, []).extend(rest)
    return found


def directions(arguments: argparse.Namespace, outputs: list[str]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for feature, *rest in arguments.direction:
        way, *classes = rest or [""]
        if way not in DIRECTIONS:
            raise InputError("--direction takes a feature and 'increasing' or 'decreasing', as in rate decreasing.")
        if not classes and len(outputs) > 1:
            example = f"--direction {feature} {way} {outputs[-1]}"
            raise InputError(f"Say for which output the direction of {feature!r} holds, as in {example}.")
        for output in classes or outputs:
            if found.setdefault(feature, {}).setdefault(output, way) != way:
                raise InputError(f"--direction gives {feature!r} both directions. Keep one.")
    return found


def csv_format(arguments: argparse.Namespace) -> dict[str, str]:
    """As far as it was given."""
    separator = "\t" if arguments.sep in ("tab", r"\t") else arguments.sep
    given = {"sep": separator, "encoding": arguments.encoding, "decimal": arguments.decimal}
    return {name: value for name, value in given.items() if value is not None}


def one_or_several(names: list[str] | None) -> Any:
    return names[0] if names and len(names) == 1 else names or None
