"""Folders of output that appear whole or not at all, and that never cost the user a file."""

from gpuxai.outputs.kind import OutputKind
from gpuxai.outputs.places import output_path

__all__ = ["OutputKind", "output_path"]
