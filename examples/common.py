"""What the examples share: their options, their data, a small model, and where the figure goes."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import xgboost
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.model_selection import train_test_split

from gpuxai import Explainer
from gpuxai.datasets import make_credit


def options(description: str, target: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a CSV or Parquet file, in place of the made-up rows")
    parser.add_argument("--target", default=target, help="the column to predict (default: %(default)s)")
    parser.add_argument("--drop", nargs="+", default=[], metavar="COLUMN", help="columns to leave out, such as an ID")
    parser.add_argument("--out", type=Path, default=Path("figures"), help="the figure's folder (default: %(default)s)")
    return parser


def load(
    args: argparse.Namespace, *needed: str, made_up: Callable[[], pd.DataFrame] = make_credit
) -> tuple[pd.DataFrame, pd.Series]:
    """The features, with text as categories, and the target. Rows without a target are left out."""
    if args.data is None:
        table = made_up()
    else:
        table = pd.read_parquet(args.data) if args.data.suffix == ".parquet" else pd.read_csv(args.data)
    table = table.drop(columns=table.columns.intersection(args.drop))
    for name in (args.target, *needed):
        if name not in table:
            raise SystemExit(f"There is no column {name!r}. The columns are {', '.join(table)}. See --help.")
    table = table.dropna(subset=args.target)
    X = table.drop(columns=args.target)
    return X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category")), table[args.target]


def split(X: pd.DataFrame, y: ArrayLike) -> list:
    """Training and held-out features, and then their targets."""
    return train_test_split(X, y, test_size=0.3, random_state=0)


def explain_booster(X: pd.DataFrame, y: pd.Series, **settings: object) -> Callable[..., Explainer]:
    """Trains a small classifier. What it returns makes explainers of the held-out rows, and takes their options."""
    codes, classes = pd.factorize(y.astype(str), sort=True)
    X_train, X_held, y_train, y_held = split(X, codes)
    model = xgboost.XGBClassifier(n_estimators=40, max_depth=4, learning_rate=0.2, enable_categorical=True, **settings)
    return partial(Explainer, model.fit(X_train, y_train), X_held, y_held, class_names=list(classes))


def show(table: pd.DataFrame, decimals: int = 3) -> None:
    print(table.to_string(float_format=f"{{:z.{decimals}f}}".format), end="\n\n")


def save(figure: Figure, folder: Path, script: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{Path(script).stem}.png"
    figure.savefig(path, dpi=110)
    print(f"The figure is in {path}.")
