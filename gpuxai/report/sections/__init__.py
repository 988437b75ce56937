"""The sections of the page, in order. Each is a function from the material to its blocks."""

from gpuxai.report.sections import (
    features,
    findings,
    importance,
    interactions,
    model,
    monotonicity,
    provenance,
    segments,
)
from gpuxai.report.sections.material import Material, Section

__all__ = ["SECTIONS", "Material", "Section"]

SECTIONS = [
    own.SECTION for own in (findings, model, importance, features, interactions, monotonicity, segments, provenance)
]
