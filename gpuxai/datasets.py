"""Made-up credit records whose true rules are known, for demos, tests and benchmarks.

One hidden creditworthiness drives most columns, so they are correlated. The class, `Credit_Mix`,
is a noisy score cut in three. Planted in that score are:

- a step down where `Interest_Rate` passes 12, and another where `Delay_from_due_date` passes 30;
- an interaction: `Outstanding_Debt` above 1,500 counts only where `Payment_of_Min_Amount` is "Yes";
- no effect at all of `Occupation`, `Postal_Zone` or `Application_Hour`, which are pure noise.
"""

from typing import Any

import numpy as np
import pandas as pd

from gpuxai.methods.arguments import whole_number

TARGET = "Credit_Mix"
CLASSES = ("Bad", "Good", "Standard")
"""In sorted order, which is how text labels map to codes."""

BLOCK_ROWS = 1 << 14
OCCUPATIONS = ["Accountant", "Carer", "Developer", "Driver", "Engineer", "Farmer", "Nurse", "Retailer", "Teacher"]


def make_credit(n: int = 10_000, *, seed: int = 0, partition_rows: int | None = None) -> Any:
    """A pandas frame of n records: 22 features and the column `Credit_Mix`.

    With `partition_rows`, a lazy Dask frame of the same records, of any size. A record depends on
    the seed and its row number alone.
    """
    n, seed = whole_number("n", n, 1), whole_number("seed", seed, 0)
    if partition_rows is None:
        return _records(0, n, seed)
    import dask.dataframe

    starts = list(range(0, n, whole_number("partition_rows", partition_rows, 1)))
    meta, divisions = _records(0, 1, seed).iloc[:0], [*starts, n - 1]
    return dask.dataframe.from_map(_records, starts, [*starts[1:], n], args=[seed], meta=meta, divisions=divisions)


def _records(start: int, stop: int, seed: int) -> pd.DataFrame:
    first = start // BLOCK_ROWS
    blocks = pd.concat([_block(np.random.default_rng([seed, at])) for at in range(first, -(-stop // BLOCK_ROWS))])
    return blocks.iloc[start - first * BLOCK_ROWS : stop - first * BLOCK_ROWS].set_axis(pd.RangeIndex(start, stop))


def _block(random: np.random.Generator) -> pd.DataFrame:
    def noise(scale: float = 1.0) -> np.ndarray:
        return random.normal(0, scale, BLOCK_ROWS)

    def whole(values: np.ndarray, least: int, most: int) -> np.ndarray:
        return np.rint(values).clip(least, most).astype(np.int32)

    def category(codes: np.ndarray, labels: list[str]) -> pd.Categorical:
        return pd.Categorical.from_codes(codes.astype(np.int8), labels)

    risk, wealth = noise(), noise()
    age = whole(38 - 3 * risk + 3 * wealth + noise(10), 18, 80)
    income = np.exp(10.6 + 0.55 * wealth - 0.2 * risk)
    salary = income / 12 * np.exp(noise(0.06))
    rate = whole(13 + 5 * risk + noise(5), 1, 34)
    delay = whole(np.exp(2.8 + 0.4 * risk + noise(0.55)), 0, 90)
    debt = np.exp(7 + 0.4 * risk + 0.15 * wealth + noise(0.6))
    loans = random.poisson(np.exp(1.1 + 0.3 * risk)).astype(np.int32)
    late = random.poisson(np.exp(2.3 + 0.3 * risk + noise(0.25))).astype(np.int32)
    accounts = whole(5 + 1.2 * risk + noise(2), 0, 12)
    history = ((age - 17) * 12 * random.beta(5, 3, BLOCK_ROWS)).round()
    utilization = (32 + 5 * risk + noise(9)).clip(0, 100)
    pays_minimum = 0.8 * risk + noise() > 0
    instalments = loans * salary * np.exp(-4 + noise(0.4))
    invested = salary * np.exp(-3 + noise(0.7))

    score = (
        -1.6 * (rate > 12)
        - 1.1 * (delay > 30)
        - 1.8 * ((debt > 1500) & pays_minimum)
        - 0.07 * (late - 11)
        - 0.16 * (accounts - 5)
        - 0.025 * (utilization - 32)
        + 0.6 * np.tanh((history - 160) / 100)
        + 0.35 * (np.log(income) - 10.6)
        + random.logistic(0, 0.3, BLOCK_ROWS)
    )
    records = pd.DataFrame(
        {
            "Age": age,
            "Occupation": category(random.integers(len(OCCUPATIONS), size=BLOCK_ROWS), OCCUPATIONS),
            "Annual_Income": income.round(2),
            "Monthly_Inhand_Salary": salary.round(2),
            "Num_Bank_Accounts": accounts,
            "Num_Credit_Card": whole(4 + 0.4 * (accounts - 5) + noise(1.5), 0, 12),
            "Interest_Rate": rate,
            "Num_of_Loan": loans,
            "Delay_from_due_date": delay,
            "Num_of_Delayed_Payment": late,
            "Changed_Credit_Limit": (10 + 2.5 * risk + noise(6)).round(2),
            "Num_Credit_Inquiries": random.poisson(np.exp(1.6 + 0.35 * risk)).astype(np.float64),
            "Outstanding_Debt": debt.round(2),
            "Credit_Utilization_Ratio": utilization.round(2),
            "Credit_History_Age": history,
            "Payment_of_Min_Amount": category(pays_minimum, ["No", "Yes"]),
            "Total_EMI_per_month": instalments.round(2),
            "Amount_invested_monthly": invested.round(2),
            "Housing": category(
                np.digitize(0.5 * risk - 0.5 * wealth + noise(), [-0.7, 0.4]), ["Owned", "Mortgage", "Rented"]
            ),
            "Monthly_Balance": (0.3 * salary - instalments - invested + noise(80)).round(2),
            "Postal_Zone": random.integers(1, 100, BLOCK_ROWS, np.int32),
            "Application_Hour": random.uniform(0, 24, BLOCK_ROWS).round(2),
            TARGET: category(np.array([0, 2, 1])[np.digitize(score, [-2.8, -0.1])], list(CLASSES)),
        }
    )
    gaps = {"Monthly_Inhand_Salary": 0.12, "Num_Credit_Inquiries": 0.03, "Credit_History_Age": 0.07, "Occupation": 0.05}
    for name, share in gaps.items():
        records.loc[random.random(BLOCK_ROWS) < share, name] = np.nan
    return records
