"""Every call in docs/migrating.md runs, and those that it says are equal are."""

import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn import inspection

PAGE = (Path(__file__).parent.parent / "docs/migrating.md").read_text()
ROWS = re.findall(r"^\| `(.+)` \| (=?) ?\| `(.+)` \|$", PAGE, re.MULTILINE)
FLOAT32 = 1e-5
"""XGBoost and shap add up ten trees' values, of about 1, in float32."""


@pytest.fixture(scope="module")
def names():
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {name: getattr(inspection, name) for name in inspection.__all__}
    exec(code, names)
    assert len(ROWS) == PAGE.count("\n| `")
    return names


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize(("theirs", "equal", "ours"), ROWS, ids=[row[2] for row in ROWS])
def test_a_call_and_its_replacement(names, request, theirs, equal, ours):
    request.addfinalizer(lambda: pyplot.close("all"))
    found = eval(ours, names)
    assert bool(pyplot.get_fignums()) == (".plot" in ours)
    pyplot.close("all")
    if theirs.startswith("ale("):
        names["ale"] = pytest.importorskip("PyALE").ale
    elif "shap." in theirs:
        names["shap"] = pytest.importorskip("shap")
    expected = eval(theirs, names)
    if equal:
        np.testing.assert_allclose(found, expected, rtol=0, atol=FLOAT32)
