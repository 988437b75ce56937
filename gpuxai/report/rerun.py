"""`gpuxai rerun`: a report's inputs and settings, from its manifest and the command line."""

import argparse
import json
from collections.abc import Iterator
from operator import index
from typing import Any

import gpuxai
from gpuxai import options
from gpuxai.errors import InputError, listed
from gpuxai.explainer import Explainer
from gpuxai.outputs import output_path
from gpuxai.outputs.places import Local, Place, Url
from gpuxai.plots.text import counted
from gpuxai.report.comparison import EarlierTables
from gpuxai.report.manifest import FORMAT_VERSION
from gpuxai.report.write import REPORT, Review

ROLES = "target", "weights", "offset", "by"
"""Each is a key of the manifest's "data", and an option."""


class Rerun:
    """A manifest is only data: it can name files, but never consent to a pickle."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        path = _manifest_at(arguments.manifest)
        self._arguments, facts = arguments, _read(path)
        try:
            self._hashed = "data" in facts
            self._load(facts if self._hashed else _with_defaults(facts))
            self.earlier = EarlierTables(path.parent, facts["files"], facts.get("tables_sha256", {}))
        except (KeyError, TypeError, AttributeError, IndexError) as error:
            raise InputError(f"The manifest {str(path)!r} is damaged ({type(error).__name__}: {error}).") from None

    def _load(self, facts: dict[str, Any]) -> None:
        given, model, data, settings = self._arguments, facts["model"], facts["data"], facts["settings"]
        self._model = given.model or model["path"]
        self._data: Any = given.data or (data["path"] if data["path_is_whole"] else None)
        columns = {role: getattr(given, role) or data[role] for role in ROLES}
        lacking = {"--model": not self._model, "--data": not self._data}
        lacking |= {f"--{role}": not isinstance(own, str) and None in own for role, own in columns.items()}
        if wanted := [option for option, lacks in lacking.items() if lacks]:
            why = "it has no objects from memory and no credentials" if self._hashed else "it is of an early release"
            raise InputError(f"The manifest does not say everything, since {why}. Give {', '.join(wanted)}.")
        if own := [name for name, scorer in settings["scorers"].items() if scorer is None]:
            raise InputError(f"The scorer {listed(own)} was a Python function. Call Explainer.report again instead.")
        target, weights, offset, by = (
            own if isinstance(own, str) else options.one_or_several(own) for own in columns.values()
        )
        # By position, because an array's features get their names only from the file.
        places = {name: at for at, name in enumerate(data["features"])}

        def keyed(by_name: dict[str, Any]) -> dict[Any, Any]:
            return {places.get(name, name): value for name, value in by_name.items()}

        groups = settings["groups"]
        if groups != "auto":
            groups = {name: [places[feature] for feature in features] for name, features in groups.items()}
        self._csv = {name: data["csv"][name] for name in data["csv"].keys() & {"sep", "encoding", "decimal"}}
        self._inputs = {
            "y": target,
            "sample_weight": weights,
            "offset": offset,
            "random_state": facts["seed"],
            "class_names": given.class_names or model["class_names"],
            "special_values": keyed(settings["special_values"]),
            "max_rows": data["max_rows"],
        }
        self._request = {
            "scoring": settings["scorers"] or None,
            "n_repeats": settings["n_repeats"],
            "groups": groups,
            "directions": keyed(settings["directions"]),
            "by": by,
        }
        self._version, self._rows = facts["versions"]["gpuxai"], index(facts["rows"]["dependence"])
        if self._hashed:
            self._model_hashes = [model[f"{key}_sha256"] for key in ("trees", "file", "predictions")]
            names = [*data["features"], *(name or role for role in ROLES[:3] for name in data[role])]
            self._data_hash, self._checksums = data["hash"], list(zip(names, data["checksums"], strict=False))

    def explainer(self, client: Any) -> Explainer:
        given = self._arguments
        rows = gpuxai.Csv(self._data, **self._csv | options.csv_format(given))
        places = {"device": given.device, "client": client}
        return Explainer(self._model, rows, allow_pickle=given.allow_pickle, **places, **self._inputs)

    def changes(self, explainer: Explainer) -> list[str]:
        """How the model and the rows differ from those of the report. It costs one read of the rows."""
        if not self._hashed:
            return []
        found, changes = explainer.hashes(), []
        if explainer.n_rows != self._rows:
            changes.append(f"The data has {counted(explainer.n_rows, 'row')}, and the report's had {self._rows:,}.")
        elif found.data != self._data_hash:
            pairs = zip(self._checksums, found.columns, strict=False)
            columns = [name for (name, earlier), checksum in pairs if checksum != earlier]
            what = f"the values, or their order, differ in {listed(columns)}" if columns else "other columns are used"
            changes.append(f"The data's hash is not the report's: {what}.")
        trees, file, predictions = self._model_hashes
        # The same file is the same model, whatever a later release makes of it.
        if not any(own and own == other for own, other in ((file, found.file), (trees, found.trees))):
            if not predictions:
                changes.append("The model's hash is not the report's.")
            elif predictions != found.predictions:
                changes.append("The model's predictions for the first rows are not the report's.")
        return changes

    def cautions(self) -> Iterator[str]:
        if not self._hashed:
            yield (
                "This manifest has no hashes, so the model and the data cannot be checked. Nor does it say whether "
                "--class-names, --offset or a CSV format was given."
            )
        if self._version != gpuxai.__version__:
            yield f"The report was made by gpuxai {self._version}, and this is {gpuxai.__version__}."

    def review(self, explainer: Explainer) -> Review:
        return explainer.review(self._arguments.out, **self._request)


def _manifest_at(location: str) -> Place:
    path = output_path(location)
    place = path if isinstance(path, Url) else Local(path)
    return place / REPORT.manifest if place.is_folder() else place


def _read(path: Place) -> dict[str, Any]:
    try:
        content = path.read()
    except OSError as error:
        raise InputError(f"The manifest {str(path)!r} cannot be read: {error.strerror or error}.") from None
    if content is None:
        raise InputError(f"The manifest {str(path)!r} cannot be read: No such file or directory.")
    try:
        facts = json.loads(content)
    except ValueError:
        facts = None
    match facts:
        case {"generator": "gpuxai", "kind": "report", "format_version": int(version)}:
            if version > FORMAT_VERSION:
                raise InputError(f"The manifest has format version {version}, which needs a newer gpuxai.")
            return facts
    raise InputError(f"{str(path)!r} is not the manifest of a gpuxai report.")


def _with_defaults(facts: dict[str, Any]) -> dict[str, Any]:
    """A manifest of the first release, with what follows from it. None is a column that only the user can name."""
    settings = facts["settings"]
    scorers = {settings["scoring"]: settings["scoring"]} if settings["scoring"] else {}
    columns = {"target": [None] * len(scorers), "weights": [None] * settings["weighted"], "offset": [], "by": []}
    # A sample of as many rows as there are is all of them.
    data = {"path": None, "path_is_whole": True, "csv": {}, "features": [], "max_rows": facts["rows"]["dependence"]}
    return facts | {
        "model": {"path": None, "class_names": None},
        "data": data | columns,
        "settings": settings | {"scorers": scorers, "groups": "auto", "directions": {}},
    }
