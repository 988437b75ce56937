"""Which SHAP values are asked for: of which players, against what, and by which engine."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuxai.methods.arguments import feature_pairs, one_of
from gpuxai.methods.background import BackgroundRows
from gpuxai.methods.groups import Players, players_alone
from gpuxai.methods.study import Study
from gpuxai.models.model import Attribution, Game


@dataclass(frozen=True)
class Question:
    players: Players
    attribution: Attribution
    backgrounds: list[Study]
    """The rows that the values compare with, whether given or sampled by the model."""
    pairs: list[tuple[int, int]] | None = None
    """Of interactions, if not all."""

    @classmethod
    def of(
        cls,
        study: Study,
        players: Players | None = None,
        background: Study | None = None,
        conditional: bool = False,
        engine: str = "auto",
        wanted_pairs: np.ndarray | None = None,
    ) -> "Question":
        players = players or players_alone(study)
        backgrounds = [background] if background else []

        def sample(count: int) -> BackgroundRows:
            backgrounds.append(study.limited(count))
            return BackgroundRows(backgrounds[-1])

        game = Game(
            engine=one_of("engine", engine, ["auto", "gpuxai", "xgboost"]),
            players=players.of_feature,
            sample=sample,
            seed=study.seed,
            background=BackgroundRows(background) if background else None,
            wanted_pairs=wanted_pairs,
        )
        if not conditional:
            return cls(players, study.model.attribution(game), backgrounds)
        from gpuxai.models.conditional import Conditional

        return cls(players, Conditional(study.model, game), backgrounds)

    @classmethod
    def of_pairs(cls, study: Study, pairs: Any, background: Study | None = None, engine: str = "auto") -> "Question":
        chosen = None if pairs is None else feature_pairs(pairs, study.feature_names)
        wanted = np.full((len(study.feature_names),) * 2, chosen is None)
        for first, second in chosen or []:
            # A main effect is what all of a feature's pairs leave.
            wanted[first, slice(None) if first == second else second] = True
        question = cls.of(study, background=background, engine=engine, wanted_pairs=wanted | wanted.T)
        return replace(question, pairs=chosen)
