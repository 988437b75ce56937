"""Sets up a model that can only be called: finds the form of its input, where it runs, and what it predicts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.data.features import Feature
from gpuxai.data.inputs import CATEGORY, LABELLED, ORDERED, TEXT, Inputs
from gpuxai.errors import InputError
from gpuxai.kernels.choice import choose_device
from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.device import Device
from gpuxai.models import predictor
from gpuxai.models.called import CalledModel, Stages
from gpuxai.models.frames import Form
from gpuxai.models.model import Task
from gpuxai.models.predictor import Direct, Predictor, Respond

ON_CPU_ONLY = (
    'This model is explained by its own predict, which takes frames on the host. Use device="auto" or "cpu". '
    'Only a model that takes CuPy arrays can run on "cuda".'
)


@dataclass(frozen=True)
class Setting:
    """What the user has said, as far as it bears on such a model."""

    device: str
    class_names: Any
    target_labels: Callable[[bool], list[Any]]


def table_features(inputs: Inputs, encoded: Mapping[int, Sequence[Any]]) -> list[Feature]:
    """Features that take whatever the table holds. The model's own predict says what it refuses.

    Text that the model's encoders know, by column, keeps their spelling: a file's "None" or "01" may be such a label.
    """
    known = {
        at: labels
        for at, labels in encoded.items()
        if inputs.kinds[at] not in (CATEGORY, ORDERED) and any(isinstance(label, str) for label in labels)
    }
    places = [at for at, kind in enumerate(inputs.kinds) if kind in LABELLED or at in known]
    levels = dict(zip(places, map(tuple, inputs.labels(places, declared=True)), strict=True))
    features = [Feature(name, levels.get(at), largest=np.inf) for at, name in enumerate(inputs.names)]
    return [own.with_labels(known[at], levels[at]) if at in known else own for at, own in enumerate(features)]


def called_directly(features: list[Feature], respond: Respond, task: Task, inputs: Inputs) -> CalledModel:
    """For a library's model whose reader has its features, and a function of their values."""
    return CalledModel(features, Stages.whole(features), Direct(respond, task), inputs.first_rows(features), CPU)


def call_whole(
    model: Any,
    inputs: Inputs,
    setting: Setting,
    blank: Any = np.nan,
    encoded: Mapping[int, Sequence[Any]] | None = None,
) -> CalledModel:
    features = table_features(inputs, encoded or {})
    first, known = inputs.first_rows(features), predictor.signature(model)
    numeric = all(feature.levels is None for feature in features)
    as_array = not known.names and (inputs.bare_array or (known.features is not None and numeric))
    forms = [Form(features, inputs.kinds, as_array, blank)]
    if TEXT in inputs.kinds:
        # A file has no category type, and some libraries take text in no other.
        forms.append(Form(features, [CATEGORY if kind == TEXT else kind for kind in inputs.kinds], as_array))
    refusals = []
    for device in _devices(inputs, setting, as_array and numeric):
        for form in forms:
            try:
                return _called(model, features, Stages.whole(features, form), first, device, setting)
            except InputError as refusal:
                refusals.append(refusal)
    raise refusals[-len(forms)]


def _devices(inputs: Inputs, setting: Setting, takes_array: bool) -> list[Device]:
    """The model is given CuPy arrays if the rows are on a GPU and it takes them, or if the user insists."""
    if setting.device == "cuda":
        if not takes_array:
            raise InputError(ON_CPU_ONLY)
        return [choose_device("cuda")]
    gpu = choose_device("auto") if setting.device == "auto" and takes_array and inputs.on_gpu else CPU
    return list(dict.fromkeys([gpu, CPU]))


def _called(
    model: Any, features: list[Feature], stages: Stages, first: np.ndarray, device: Device, setting: Setting
) -> CalledModel:
    if hasattr(model, "predict"):
        return CalledModel(features, stages, Predictor(model, predictor.estimator_task(model)), first, device)
    trial = CalledModel(features, stages, Predictor(model, Task("regression", "", "")), first, device)
    outputs = device.to_host(trial.call(device.adopt(first.T.copy()), "auto")).T
    task = predictor.function_task(
        outputs, getattr(model, "__self__", None), setting.target_labels, setting.class_names
    )
    return CalledModel(features, stages, Predictor(model, task), first, device)
