"""Permutation importance with its five repeats, and why it can be negative.

python examples/permutation_repeats.py [--data credit.csv --target Credit_Mix]
"""

import pandas as pd
from common import explain_booster, load, options, save, show
from matplotlib.figure import Figure


def main(argv: list[str] | None = None) -> pd.DataFrame:
    args = options(__doc__, target="Credit_Mix").parse_args(argv)
    result = explain_booster(*load(args))().permutation_importance(n_repeats=5)
    table = result.to_frame().set_index("feature").sort_values("mean", ascending=False)
    show(table, decimals=4)

    print(f"Accuracy is {result.baseline_score:.3f} on {result.n_rows:,} held-out rows.")
    print(f"It falls most when these are shuffled: {', '.join(table.index[:3])}.")
    negative = table[table["mean"].round(4) < 0]
    if len(negative):
        gained = -negative["mean"].iloc[-1] * result.n_rows
        print(f"The mean is negative for {', '.join(negative.index)}.")
        print(f"Shuffling {negative.index[-1]} puts, on average, {gained:.1f} more rows right than it puts wrong.")
        print("Where a model's use of a feature does not help on new rows, a shuffle can help by chance.")
        print(f"The 95% interval holds 0 for {(negative['high'] >= 0).sum()} of those {len(negative)} features.")
    else:
        print("No mean is negative here. One can be, by chance, for a feature that does not help on new rows.")

    figure = Figure((9, 1.5 + 0.28 * len(table)), layout="constrained")
    result.plot(ax=figure.add_subplot(), max_features=len(table))
    save(figure, args.out, __file__)
    return table


if __name__ == "__main__":
    main()
