"""What a negated copy of a feature does to permutation importance and SHAP, and what groups restore.

python examples/correlated_copy.py [--data credit.csv --target Credit_Mix --feature Interest_Rate]
"""

from collections.abc import Callable

import pandas as pd
from common import explain_booster, load, options, save, show
from matplotlib.figure import Figure

from gpuxai import Explainer

SHAP_ROWS = 100
"""Conditional SHAP costs about 256 predictions for each row and feature."""
GROUP = "as a group"
MEASURES = ["permutation importance", "background SHAP", "conditional SHAP"]


def measure(explain: Callable[..., Explainer], background: pd.DataFrame, groups: dict | None = None) -> pd.DataFrame:
    """A row for each feature or group. SHAP is mean |SHAP|, summed over the classes."""
    permutation = explain().permutation_importance(groups=groups)
    columns = [pd.Series(permutation.importances_mean, permutation.feature_names)]
    for conditional in (False, True):
        summary = explain(max_rows=SHAP_ROWS).shap_summary(background, groups, conditional)
        columns.append(summary.to_frame().groupby("feature")["mean_abs"].sum())
    return pd.concat(columns, axis=1, keys=MEASURES)


def main(argv: list[str] | None = None) -> pd.DataFrame:
    parser = options(__doc__, target="Credit_Mix")
    parser.add_argument("--feature", default="Interest_Rate", help="the numeric column to copy (default: %(default)s)")
    args = parser.parse_args(argv)
    X, y = load(args, args.feature)
    # The copula ranks missing values lowest in both columns, which would hide that one is the other negated.
    X, y = X[known := X[args.feature].notna()], y[known]
    pair = original, copy = args.feature, f"neg_{args.feature}"
    copied = X.assign(**{copy: -X[original]})

    # Each split chooses among half of the columns, as in a forest, and is never offered one of weight 0.
    tables = {"no copy": measure(explain_booster(X, y, colsample_bynode=0.5), X).loc[[original]]}
    for name, unused in {"uses both": None, "uses the original": copy, "uses the copy": original}.items():
        explain = explain_booster(copied, y, colsample_bynode=0.5, feature_weights=1.0 * (copied.columns != unused))
        tables[name] = measure(explain, copied).loc[list(pair)]
        if unused is None:
            tables[name].loc[GROUP] = measure(explain, copied, {GROUP: pair}).loc[GROUP]
    table = pd.concat(tables, names=["model", "feature"])
    show(table)

    alone, both = table.loc["no copy", original], table.loc["uses both"]
    for name in MEASURES[:2]:
        print(
            f"Without the copy, {original} has a {name} of {alone[name]:.3f}. A model that uses both gives it "
            f"{both[name][original]:.3f}, the copy {both[name][copy]:.3f}, and the group {both[name][GROUP]:.3f}."
        )
    for model in list(tables)[1:]:
        shares = table.loc[model, copy] / table.loc[model].loc[list(pair)].sum()
        print(
            f"If the model {model}, the copy has {shares[MEASURES[1]]:.0%} of the pair's background SHAP, "
            f"and {shares[MEASURES[2]]:.0%} of its conditional SHAP."
        )
    print(f"SHAP is of {SHAP_ROWS} rows. The conditional kind is also sampled, so a few points either way are noise.")

    figure = Figure((13, 4), layout="constrained")
    for name, ax in zip(MEASURES, figure.subplots(1, 3, sharey=True), strict=True):
        ax.barh([": ".join(key) for key in table.index], table[name], color=[f"C{at}" for at in table.index.codes[0]])
        ax.set(xlabel=name, ylim=(len(table) - 0.4, -0.6))
    save(figure, args.out, __file__)
    return table


if __name__ == "__main__":
    main()
