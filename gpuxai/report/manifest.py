"""What `manifest.json` says of a report. Keys may be added within a format version."""

import json
import platform
import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from gpuxai.data.features import Feature
from gpuxai.report.evidence import Evidence
from gpuxai.report.hashes import sha256

FORMAT_VERSION = 1
LIBRARIES = "gpuxai numpy pandas pyarrow numba matplotlib sklearn xgboost lightgbm catboost dask distributed cupy cudf"


def versions() -> dict[str, str]:
    """Of the libraries that are loaded, since no other can have had a part."""
    loaded = {name: sys.modules[name] for name in LIBRARIES.split() if sys.modules.get(name)}
    return {name: str(module.__version__) for name, module in loaded.items()} | {"python": platform.python_version()}


def manifest_facts(evidence: Evidence, tables: Mapping[str, bytes], total_seconds: float) -> dict[str, Any]:
    """`tables` are the files' contents, by path."""
    study, request, hashes = evidence.study, evidence.request, evidence.hashes
    layout, origin = study.layout, request.origin

    def names(columns: Sequence[tuple[int, Feature]]) -> list[Hashable]:
        """None for a column that was given as values."""
        return [str(feature.name) if place < len(layout.names) else None for place, feature in columns]

    facts = {
        "format_version": FORMAT_VERSION,
        "versions": versions(),
        "seed": study.seed,
        "settings": evidence.settings,
        "device": evidence.dependence.device,
        "rows": {name: part.n_rows for name, part in evidence.parts.items()},
        "left_out": evidence.left_out,
        "unchecked": evidence.unchecked,
        "model": {
            "type": origin.model_type,
            "path": origin.model_path,
            "file_sha256": hashes.file,
            "trees_sha256": hashes.trees,
            "predictions_sha256": hashes.predictions,
            "class_names": origin.class_names,
        },
        "data": {
            "path": origin.data_path,
            "path_is_whole": origin.data_path_is_whole,
            "csv": origin.csv,
            "max_rows": origin.max_rows,
            "features": [str(name) for name in study.feature_names],
            "target": names(layout.targets),
            "weights": names(layout.weights),
            "offset": names(layout.offsets),
            "by": [] if request.segmentation is None else [request.by],
            "hash": hashes.data,
            "checksums": hashes.columns,
        },
        "tables_sha256": {path: sha256(content) for path, content in tables.items()},
        "seconds": {
            **evidence.seconds,
            "methods": round(sum(evidence.seconds.values()), 3),
            "total": round(total_seconds, 3),
        },
    }
    return json.loads(json.dumps(facts, default=_plain))


def _plain(value: Any) -> Any:
    """Labels can be NumPy's numbers, dates and the like."""
    return value.item() if isinstance(value, np.generic) else str(value)
