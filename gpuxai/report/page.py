"""The page around the sections. Its policy allows its own script and style sheet, by their hashes, and nothing else."""

import base64
import hashlib
from importlib import resources

from gpuxai.plots.text import counted
from gpuxai.report.markup import Html, notice, tag
from gpuxai.report.sections import SECTIONS, Material, Section

TITLE = "How the model works"


def render_page(material: Material) -> str:
    files = resources.files("gpuxai.report")
    style, script = (Html(files.joinpath(name).read_text(encoding="utf-8")) for name in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", TITLE),
        tag("style", style),
    )
    sections = [section for section in SECTIONS if section.wanted(material)]
    links = (tag("a", section.title, href=f"#{section.anchor}") for section in sections)
    bar = tag("div", tag("nav", *links, aria_label="Sections"), _switch(material), class_="top")
    main = tag("main", *(_section(section, material) for section in sections))
    body = tag("body", _header(material), bar, main, tag("script", script))
    # A name from a file in another encoding can hold half a character, which UTF-8 cannot write.
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n".encode(errors="replace").decode()


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _header(material: Material) -> Html:
    study = material.evidence.study
    shown, outputs = len(material.outputs), len(study.output_names)
    features, rows = counted(len(study.feature_names), "feature"), counted(study.table.rows, "row")
    about = f"A {study.model.task.kind} model of {features}, on {rows}."
    extent = f"Plots are drawn for {shown} of the {outputs:,} outputs, those that vary most. The tables hold all."
    return tag("header", tag("h1", TITLE), tag("p", about), notice(extent) if shown < outputs else "")


def _section(section: Section, material: Material) -> Html:
    guide = tag(
        "div",
        tag("p", tag("b", "How to read it. "), section.reading),
        tag("p", tag("b", "How it can mislead. "), section.caution),
        class_="guide",
    )
    return tag("section", tag("h2", section.title), guide, *section.blocks(material), id=section.anchor)


def _switch(material: Material) -> Html:
    """Chooses the output on screen. On paper, and without the script, all are shown."""
    names = material.evidence.study.output_names
    if len(names) == 1:
        return Html()
    first = material.outputs[0]
    buttons = [
        tag(
            "label", tag("input", type="radio", name="output", value=at, checked="" if at == first else None), names[at]
        )
        for at in material.outputs
    ]
    kind = material.output_kind.capitalize()
    return tag("div", tag("b", kind), *buttons, class_="switch control", role="radiogroup", aria_label=kind)
