"""XGBoost's own TreeSHAP, as an engine."""

import json
import threading
from typing import Any

import numpy as np
import xgboost

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.kernels.device import Array
from gpuxai.models.model import Attribution

_copying = threading.Lock()


class XgboostShap(Attribution):
    engine = "xgboost"

    def __init__(self, booster: xgboost.Booster, outputs: int, unit: str, wanted_pairs: np.ndarray | None) -> None:
        self._booster, self._outputs, self.unit = booster, outputs, unit
        self._copies: dict[str, xgboost.Booster] = {}
        self._interacting = wanted_pairs is not None
        if wanted_pairs is not None:
            self.pairs = np.argwhere(np.triu(wanted_pairs, 1))
        try:
            values = self._predict(np.full((1, booster.num_features()), np.nan, np.float32), "cpu")
        except xgboost.core.XGBoostError as error:
            reason = str(error).splitlines()[0]
            raise InputError(
                f'This XGBoost has no TreeSHAP for this model. Use engine="auto". It says: {reason}'
            ) from None
        self.base_values = values.reshape(outputs, -1)[:, -1].astype(np.float64)
        self.row_bytes = 8 * values.size

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_copies": {}}

    def __call__(self, batch: Batch) -> Array:
        features = np.arange(len(batch.values))
        values = self._predict(batch.values.T.astype(np.float32, order="C"), batch.device.name)
        if self._interacting:
            first, second = (np.concatenate([features, side]) for side in self.pairs.T)
            values = values[:, :, first, second]
        else:
            values = values[:, :, :-1]
        result = batch.device.empty((*values.shape[1:], len(values)), np.float32)
        result[...] = batch.device.adopt(values).transpose(1, 2, 0)
        return result

    def _predict(self, rows: Array, device: str) -> np.ndarray:
        booster = self._on(device)
        matrix = xgboost.DMatrix(rows, feature_types=self._booster.feature_types, enable_categorical=True, nthread=1)
        kind = "pred_interactions" if self._interacting else "pred_contribs"
        return booster.predict(matrix, validate_features=False, strict_shape=True, **{kind: True})

    def _on(self, device: str) -> xgboost.Booster:
        with _copying:
            if device not in self._copies:
                booster = self._booster.copy()
                booster.set_param({"device": device, "nthread": 1})  # the executor has the threads
                # XGBoost only warns when it falls back to the CPU.
                if not json.loads(booster.save_config())["learner"]["generic_param"]["device"].startswith(device):
                    raise InputError(
                        "This XGBoost cannot use the GPU. Install a build for this CUDA (xgboost-cu12 for CUDA 12), "
                        'or pass engine="auto" or device="cpu".'
                    )
                self._copies[device] = booster
            return self._copies[device]
