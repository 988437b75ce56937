"""What a rerun needs: hashes, rows, settings, versions and times."""

import json
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from gpuxai.report.markup import Html, counts, row, table, tag
from gpuxai.report.sections.material import Material, Section, part_title


def _blocks(material: Material) -> Iterator[Html]:
    evidence, origin, hashes = material.evidence, material.evidence.request.origin, material.evidence.hashes
    # A whole path can name a person or a system, and the page is made to be sent on.
    files = {"Model file": origin.model_path, "Data file": origin.data_path}
    digests = {
        "SHA-256 of the model file": origin.model_sha256,
        "SHA-256 of the trees": hashes.trees,
        "SHA-256 of the first predictions": hashes.predictions,
        "Hash of the rows": hashes.data,
    }
    inputs = {"Model": origin.model_type} | {name: PurePath(path).name for name, path in files.items() if path}
    yield _facts("Input", inputs | {name: tag("code", own) for name, own in digests.items() if own})
    parts = material.tables["parts"]
    columns = {
        "Part": [*map(part_title, parts["part"])],
        "Rows": counts(parts["rows"]),
        **{name.capitalize(): parts[name].tolist() for name in ("engine", "device")},
    }
    settings = {name.replace("_", " "): _setting(own) for name, own in evidence.settings.items()}
    seconds = {name.replace("_", " "): f"{own:.2f} s" for name, own in evidence.seconds.items()}
    yield row(
        tag(
            "div",
            table(columns, material.caption("The rows that each part used", "", "parts")),
            _facts("Time", seconds),
        ),
        _facts("Setting", {"seed": evidence.study.seed, **settings}),
        _facts("Version", material.versions),
    )


def _facts(what: str, facts: Mapping[str, object]) -> Html:
    caption = tag("span", tag("b", f"{what}s. "), tag("span", "manifest.json", class_="files"))
    return table({what: list(facts), "Value": list(facts.values())}, caption)


def _setting(value: object) -> object:
    if isinstance(value, dict | list) and value:
        return tag("code", json.dumps(value, ensure_ascii=False, default=str))
    return "none" if value in (None, {}, []) else value


SECTION = Section(
    "provenance",
    "How it was made",
    "The same model, rows, seed and settings give the same tables, and the hashes tell whether they are the same.",
    "A part that used a sample of the rows will change a little with another seed, and no hash says whether the "
    "rows were held out from training.",
    _blocks,
)
