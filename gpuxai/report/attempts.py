"""Parts that may turn out not to apply, such as AUC on one class. They give their reason, and the others go on."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.execution.reduction import add
from gpuxai.kernels.device import Array
from gpuxai.methods.census import Census
from gpuxai.methods.groups import Players
from gpuxai.methods.permutation import Permutation
from gpuxai.methods.result import About, Result
from gpuxai.methods.scoring.catalog import adds_over_rows, make_scorer
from gpuxai.methods.scoring.scorer import Scorer
from gpuxai.methods.study import Method, Study


class Placeholder(Result):
    """Stands where a result would be, until the evidence is put together. It has no numbers of its own."""

    def to_frame(self) -> Any:
        raise TypeError(f"A {type(self).__name__} has no numbers.")

    def plot(self, *args: Any, **options: Any) -> Any:
        return self.to_frame()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeftOut(Placeholder):
    reason: str


def reason_of(error: InputError) -> str:
    """A message, as the clause that follows "is left out:"."""
    message = str(error).rstrip(".")
    return message[0].lower() + message[1:] if message[1:2].islower() else message


class Attempt(Method):
    """A method whose refusal, in its plan, a step or its finish, becomes its state and then a `LeftOut`."""

    unit = engine = ""

    def __init__(self, plan: Callable[[], Method]) -> None:
        self._method: Method | InputError = _tried(plan)
        if isinstance(method := self._method, Method):
            self.unit, self.engine = method.unit, method.engine
            self.attachments, self.calls, self.asks = method.attachments, method.calls, method.asks

    @property
    def row_bytes(self) -> int:  # type: ignore[override]
        return self._method.row_bytes if isinstance(self._method, Method) else 0

    def step(self, batch: Batch) -> Any:
        return self._method if isinstance(self._method, InputError) else _tried(self._method.step, batch)

    def merge(self, first: Any, second: Any) -> Any:
        return first if isinstance(self._method, InputError) else _merged(self._method.merge, first, second)

    def finish(self, state: Any, about: About, study: Study) -> Any:
        if isinstance(self._method, Method) and not isinstance(state, InputError):
            state = _tried(self._method.finish, state, about, study)
        return LeftOut(reason=reason_of(state), **about) if isinstance(state, InputError) else state


def _tried(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except InputError as error:
        # A new one, because a traceback would keep the batch alive.
        return InputError(str(error))


def _merged(merge: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    """The earlier refusal, if either state is one."""
    if isinstance(first, InputError):
        return first
    return second if isinstance(second, InputError) else merge(first, second)


class EachScorer(Permutation):
    """Permutation importance by several scorers in one sweep, where one that is undefined spoils no other."""

    def __init__(
        self, study: Study, census: Census, scorers: dict[str, Any], repeats: int, players: Players | None = None
    ) -> None:
        trials = {
            name: adds_over_rows(own, study.model.task) and _tried(make_scorer, own, study.model, census, None)
            for name, own in scorers.items()
        }
        self._refused = {name: trial for name, trial in trials.items() if isinstance(trial, InputError)}
        if not (usable := {name: own for name, own in scorers.items() if name not in self._refused}):
            raise next(iter(self._refused.values()))
        super().__init__(study, census, usable, repeats, players)

    def _scored(self, batch: Batch, scorer: Scorer, own_bands: Array, donor_bands: Array) -> Any:
        return _tried(super()._scored, batch, scorer, own_bands, donor_bands)

    def merge(self, first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        return {name: _merged(add, first[name], second[name]) for name in first}

    def finish(self, state: dict[str, Any], about: About, study: Study) -> dict[str, Result]:
        def alone(name: str) -> Any:
            if isinstance(state[name], InputError):
                return state[name]
            method = copy(self)
            method.scorers = {name: self.scorers[name]}
            return Permutation.finish(method, state, about, study)[name]

        found = {name: _tried(alone, name) for name in self.scorers} | self._refused
        return {
            name: LeftOut(reason=reason_of(own), **about) if isinstance(own, InputError) else own
            for name, own in found.items()
        }
