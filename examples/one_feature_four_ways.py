"""One feature in the beeswarm, in SHAP's dependence and interaction plots, in its PDP with ICE, and in a 2-way PDP.

python examples/one_feature_four_ways.py [--data credit.csv --feature Interest_Rate --partner Payment_of_Min_Amount]
"""

import numpy as np
import pandas as pd
from common import explain_booster, load, options, save
from matplotlib.figure import Figure


def main(argv: list[str] | None = None) -> tuple[pd.DataFrame, pd.Series]:
    parser = options(__doc__, target="Credit_Mix")
    parser.add_argument("--feature", default="Interest_Rate", help="a numeric column (default: %(default)s)")
    parser.add_argument("--partner", default="Payment_of_Min_Amount", help="a second column (default: %(default)s)")
    parser.add_argument("--output", default="Good", help="the class to explain (default: %(default)s)")
    args = parser.parse_args(argv)
    pair = feature, partner = args.feature, args.partner
    explainer, output = explain_booster(*load(args, *pair))(), args.output

    shap, interactions = explainer.shap_summary(), explainer.shap_interaction_summary()
    ice, joint = explainer.ice(feature)[feature], explainer.partial_dependence([pair])[pair]
    at, own, other = shap.output_index(output), shap.feature_index(feature), shap.feature_index(partner)

    strengths = shap.mean_abs.reshape(len(shap.feature_names), -1)[:, at]
    rank = (strengths >= strengths[own]).sum()
    print(f"Beeswarm: for {output}, {feature} ranks {rank} of {len(strengths)} by mean |SHAP|.")

    main_effect, half = interactions.strengths()[own, [own, other], at]
    print(
        f"Dependence and interaction: its main effect averages {main_effect:.3f} in size ({shap.unit}), "
        f"and its half of the interaction with {partner} {half:.3f}."
    )

    (grid,), changes = ice.grid_values, np.diff(ice.average[at])
    alike = (np.diff(ice.individual[at]) * changes > 0).mean(axis=0)
    steps = pd.DataFrame({"low": grid[:-1], "high": grid[1:], "change": changes, "alike": alike})
    steps = steps.sort_values("change", key=abs, ascending=False).head(2)
    for step in steps.itertuples():
        print(
            f"PDP with ICE: from {step.low:g} to {step.high:g}, the probability of {output} changes by "
            f"{step.change:+.3f}, and {step.alike:.0%} of {len(ice.rows):,} rows' own curves go the same way."
        )

    across = pd.Series(joint.average[at, -1] - joint.average[at, 0], joint.grid_values[1])
    print(
        f"2-way PDP: from {grid[0]:g} to {grid[-1]:g}, it changes by {across.min():+.3f} with {partner} set to "
        f"{across.idxmin()}, and by {across.max():+.3f} with it set to {across.idxmax()}."
    )
    print("Probabilities bend near 0 and 1, so those two can differ even where the log-odds have no interaction.")

    figure = Figure((19, 9), layout="constrained")
    axes = figure.subplot_mosaic([["swarm", "dependence", "interaction"], ["swarm", "ice", "joint"]])
    shap.plot_beeswarm(ax=axes["swarm"], output=output)
    shap.plot_dependence(feature, color=partner, ax=axes["dependence"], output=output)
    interactions.plot_pair(feature, partner, ax=axes["interaction"], output=output)
    ice.plot(ax=axes["ice"], output=output)
    joint.plot(ax=axes["joint"], output=output)
    save(figure, args.out, __file__)
    return steps, across


if __name__ == "__main__":
    main()
