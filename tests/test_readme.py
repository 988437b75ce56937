import re
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parent.parent


def test_the_readmes_code_runs(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    exec(code, {})
    assert "Interest_Rate" in capsys.readouterr().out and "Interest_Rate" in plt.gca().get_xlabel()
    plt.close("all")


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    targets = [page.parent / link for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(targets) > 10 and not [target for target in targets if not target.exists()]
