"""Bedrooms go with floor area, so the PDP asks about homes that do not exist. ALE stays near those that do.

python examples/pdp_against_ale.py [--data homes.csv --target price --feature bedrooms --partner floor_area]
"""

import numpy as np
import pandas as pd
from common import load, options, save, show, split
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from gpuxai import Explainer

PER_BEDROOM = 10


def homes(n: int = 3000) -> pd.DataFrame:
    """Prices are in thousands, and areas in square metres."""
    random = np.random.default_rng(0)
    bedrooms = random.integers(1, 7, n)
    area = 25 + 25 * bedrooms + random.uniform(-25, 25, n)
    price = 2 * area + PER_BEDROOM * bedrooms + random.normal(0, 20, n)
    return pd.DataFrame({"bedrooms": bedrooms, "floor_area": area, "price": price})


def shares_unseen(grid: np.ndarray, feature: np.ndarray, partner: np.ndarray) -> tuple[float, float]:
    """Of the rows that the PDP makes up, and of ALE's: those with a partner beyond that of any real row nearby."""
    nearest = np.abs(feature[:, None] - grid).argmin(axis=1)
    seen = pd.Series(partner).groupby(nearest).agg(["min", "max"]).to_numpy()
    unseen = (partner[:, None] < seen[:, 0]) | (partner[:, None] > seen[:, 1])
    upper = np.searchsorted(grid, feature).clip(1)[:, None]
    return unseen.mean(), np.take_along_axis(unseen, upper - [1, 0], axis=1).mean()


def main(argv: list[str] | None = None) -> tuple[pd.DataFrame, tuple[float, float]]:
    parser = options(__doc__, target="price")
    parser.add_argument("--feature", default="bedrooms", help="a numeric column (default: %(default)s)")
    parser.add_argument("--partner", default="floor_area", help="one that goes with it (default: %(default)s)")
    args = parser.parse_args(argv)
    pair = feature, partner = [args.feature, args.partner]
    X, y = load(args, *pair, made_up=homes)
    X = X[pair].dropna().astype(float)
    X_train, X_held, y_train, y_held = split(X, y[X.index])
    # Flexible enough to fit the rows, and free to do anything where there are none.
    model = make_pipeline(StandardScaler(), PolynomialFeatures(4), LinearRegression()).fit(X_train, y_train)

    explainer = Explainer(model, X_held)
    ale = explainer.ale(feature, bins=12)[feature]
    (grid,) = ale.grid_values
    pdp = explainer.partial_dependence(feature, custom_values={feature: grid})[feature]
    table = pd.DataFrame({"PDP": pdp.average[0], "ALE": ale.effect[0]}, pd.Index(grid, name=feature))
    table -= table.iloc[0]
    if args.data is None and feature == "bedrooms":
        table["truth"] = PER_BEDROOM * (grid - grid[0])
    show(table, decimals=1)

    unseen, correlation = shares_unseen(grid, *X_held.to_numpy().T), X_held[feature].corr(X_held[partner])
    print(f"{feature} and {partner} correlate at {correlation:.2f}. Held out, R² is {model.score(X_held, y_held):.2f}.")
    print(
        f"Of the rows that the PDP asks about, {unseen[0]:.0%} have a {partner} beyond that of any real row with "
        f"such {feature}. Of ALE's, {unseen[1]:.0%} do."
    )
    changes = ", ".join(f"{name} {change:+,.1f}" for name, change in table.iloc[-1].items())
    print(f"The change in {args.target} as {feature} goes from {grid[0]:g} to {grid[-1]:g}: {changes}.")
    if "truth" in table:
        errors = table.sub(table["truth"], axis=0).abs().max()
        print(f"The PDP is up to {errors['PDP']:.1f} from the truth, and ALE up to {errors['ALE']:.1f}.")
    print("ALE still moves each row across its bin, so a wide bin can take it away from the real rows too.")

    figure = Figure((14, 4), layout="constrained")
    rows, left, right = figure.subplots(1, 3)
    rows.scatter(X_held[feature], X_held[partner], s=6, alpha=0.3)
    rows.set(xlabel=feature, ylabel=partner, title="The rows that exist")
    pdp.plot(ax=left)
    ale.plot(ax=right)
    save(figure, args.out, __file__)
    return table, unseen


if __name__ == "__main__":
    main()
