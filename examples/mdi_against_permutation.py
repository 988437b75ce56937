"""MDI ranks a random number high. Permutation importance on held-out rows does not.

python examples/mdi_against_permutation.py [--data titanic.csv --target survived]
"""

import numpy as np
import pandas as pd
from common import load, options, save, show, split
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier

from gpuxai import Explainer

NOISE = ["random_number", "random_category"]


def passengers(n: int = 4000) -> pd.DataFrame:
    """Made up in the Titanic's likeness: women, children and the first class survive most."""
    random = np.random.default_rng(1)
    rank, female = random.choice([1, 2, 3], n, p=[0.25, 0.2, 0.55]), random.random(n) < 0.35
    age, fare = random.normal(42 - 5 * rank, 13).clip(1).round(), random.lognormal(5 - rank, 0.5).round()
    survived = 0.6 + 2.6 * female - 0.9 * rank + 1.5 * (age < 12) + random.logistic(size=n) > 0
    sex = np.where(female, "female", "male")
    return pd.DataFrame({"pclass": rank, "sex": sex, "age": age, "fare": fare, "survived": survived.astype(int)})


def main(argv: list[str] | None = None) -> pd.DataFrame:
    args = options(__doc__, target="survived").parse_args(argv)
    X, y = load(args, made_up=passengers)
    random = np.random.default_rng(0)
    X = X.assign(random_number=random.normal(size=len(X)), random_category=random.integers(3, size=len(X)))
    # scikit-learn's forests take categories as codes.
    X = X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})
    X_train, X_held, y_train, y_held = split(X, y)
    model = RandomForestClassifier(random_state=0).fit(X_train, y_train)

    explainer = Explainer(model, X_held, y_held)
    mdi, held_out = explainer.impurity_importance(), explainer.permutation_importance(n_repeats=10)
    table = held_out.to_frame().set_index("feature")[["mean", "low", "high"]].rename(columns={"mean": "permutation"})
    table = table.assign(mdi=mdi.importances).sort_values("mdi", ascending=False)
    show(table)

    print(f"Accuracy is {model.score(X_train, y_train):.2f} in training, and {held_out.baseline_score:.2f} held out.")
    for name, row in table.loc[NOISE].iterrows():
        print(
            f"MDI gives {name} {row.mdi:.2f}, rank {table.index.get_loc(name) + 1} of {len(table)}. Held out, "
            f"shuffling it costs {row.permutation:z.3f} of accuracy (95% interval: {row.low:z.3f} to {row.high:z.3f})."
        )
    print("Both are pure noise. MDI counts splits that fit the training rows, and a column of many values offers many.")

    figure = Figure((13, 1.8 + 0.28 * len(table)), layout="constrained")
    for result, ax in zip((mdi, held_out), figure.subplots(1, 2), strict=True):
        result.plot(ax=ax, max_features=len(table))
    save(figure, args.out, __file__)
    return table


if __name__ == "__main__":
    main()
