import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt

from gpuxai.cli import main

ROOT = Path(__file__).parent.parent


def test_the_readmes_code_runs(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    exec(code, {})
    assert "Interest_Rate" in capsys.readouterr().out and "Interest_Rate" in plt.gca().get_xlabel()
    plt.close("all")


def test_the_code_for_clusters_runs(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/clusters.md").read_text(), re.DOTALL)
    exec(code, {})
    assert "Interest_Rate" in capsys.readouterr().out


def test_the_guide_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs/guide.md").read_text(), re.DOTALL):
        if language == "python":
            exec(code, scope)
        else:
            assert main(shlex.split(code.replace("\\\n", ""))[1:]) == 0
    plt.close("all")
    assert (tmp_path / "again/report.html").exists() and scope["reasons"]["reason_1"].notna().any()


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    targets = [page.parent / link for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(targets) > 10 and not [target for target in targets if not target.exists()]
