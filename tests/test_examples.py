"""Each example's finding holds on its own data, and its sentences say what the numbers do."""

import importlib
from pathlib import Path

import pytest
from PIL import Image

from gpuxai.datasets import make_credit

RATE, COPY = "Interest_Rate", "neg_Interest_Rate"


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Runs an example, and gives what it returns and what it prints."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")

    def run(name, *options):
        found = importlib.import_module(name).main([*map(str, options), "--out", str(tmp_path / "figures")])
        with Image.open(tmp_path / "figures" / f"{name}.png") as figure:
            assert figure.convert("L").getextrema()[0] < 255
        return found, capsys.readouterr().out

    return run


def test_features_that_do_not_help_can_have_a_negative_importance(run):
    table, said = run("permutation_repeats")
    assert table.index[0] == RATE and table.filter(like="repeat_").shape[1] == 5
    noise = table.loc[["Occupation", "Postal_Zone", "Application_Hour"]]
    assert (noise.filter(like="repeat_") < 0).any(axis=None) and noise["mean"].abs().max() < table["mean"][RATE] / 50
    assert table["mean"].iloc[-1] < 0 and f"Shuffling {table.index[-1]} puts" in said


def test_mdi_ranks_a_random_number_high_and_permutation_does_not(run):
    table, said = run("mdi_against_permutation")
    assert "random_number" in table.index[:2] and table["mdi"]["random_number"] > 3 * table["mdi"]["pclass"]
    # On 1,200 held-out rows, the 95% intervals reach about 0.015 each way.
    assert table["permutation"].filter(like="random").abs().max() < 0.03 and table["permutation"]["sex"] > 0.1
    assert f"MDI gives random_number {table['mdi']['random_number']:.2f}" in said


def test_a_copy_hides_a_features_importance_and_a_group_restores_it(run):
    table, said = run("correlated_copy")
    alone, both = table.loc["no copy", RATE], table.loc["uses both"]
    assert (both.loc[[RATE, COPY]] < 0.8 * alone).all(axis=None)
    # The two models are trained apart, so they agree only roughly.
    assert both.loc["as a group"].tolist() == pytest.approx(alone.tolist(), rel=0.1)
    for model, unused in (("uses the original", COPY), ("uses the copy", RATE)):
        shares = table.loc[model, unused] / table.loc[model].sum()
        assert shares.tolist() == [0, 0, pytest.approx(0.5, abs=0.1)]
    assert "uses the original, the copy has 0%" in said and "uses the copy, the copy has 100%" in said


def test_four_readings_find_the_planted_step(run):
    (steps, _), said = run("one_feature_four_ways")
    first, second = steps.itertuples()
    assert (first.low, first.high) == (12, 13) and first.change < -5 * abs(second.change) and first.alike > 0.95
    assert f"{RATE} ranks 1 of 22" in said and "from 12 to 13, the probability of Good changes by -0." in said


def test_four_readings_of_a_file_find_the_planted_interaction(run, tmp_path):
    make_credit().rename(columns={"Credit_Mix": "grade"}).to_csv(file := tmp_path / "credit.csv", index=False)
    options = ["--data", file, "--feature", "Outstanding_Debt", "--output", "Bad", "--drop", "Age"]
    (_, across), said = run("one_feature_four_ways", *options, "--target", "grade")
    assert across["Yes"] > 3 * abs(across["No"]) and " of 21 by mean" in said
    with pytest.raises(SystemExit, match="no column 'Credit_Mix'"):
        run("one_feature_four_ways", *options)


def test_the_pdp_asks_about_homes_that_do_not_exist_and_ale_stays_near_the_truth(run):
    (table, (by_pdp, by_ale)), said = run("pdp_against_ale")
    errors = table.sub(table["truth"], axis=0).abs().max()
    assert errors["ALE"] < table["truth"].max() / 3 and errors["PDP"] > table["truth"].max()
    assert by_pdp > 0.6 and by_ale < by_pdp / 2 and f"asks about, {by_pdp:.0%} have" in said
