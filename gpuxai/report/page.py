"""The page around the sections. It has no script, and its policy forbids every request."""

from importlib import resources

from gpuxai.report.markup import Html, joined, tag
from gpuxai.report.pictures import report_style
from gpuxai.report.sections import SECTIONS, Material, Section

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
TITLE = "How the model works"


def render_page(material: Material) -> str:
    study = material.evidence.study
    style = resources.files("gpuxai.report").joinpath("page.css").read_text(encoding="utf-8")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", TITLE),
        tag("style", Html(style + _switch_rules(material.outputs()))),
    )
    header = tag(
        "header",
        tag("h1", TITLE),
        tag(
            "p",
            f"A {study.model.task.kind} model of {len(study.feature_names):,} features, on {study.table.rows:,} rows.",
        ),
        tag(
            "nav", *(tag("a", section.title, href=f"#{section.anchor}") for section in SECTIONS), aria_label="Sections"
        ),
    )
    with report_style():
        main = tag("main", *(_section(section, material) for section in SECTIONS))
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', header, _switch(material), main), lang='en')}\n"


def _section(section: Section, material: Material) -> Html:
    guide = tag(
        "div",
        tag("p", tag("b", "How to read it. "), section.reading),
        tag("p", tag("b", "How it can mislead. "), section.caution),
        class_="guide",
    )
    return tag("section", tag("h2", section.title), guide, *section.blocks(material), id=section.anchor)


def _switch(material: Material) -> Html:
    """Radio buttons that choose the output on screen. On paper, all are shown."""
    names, outputs = material.evidence.study.output_names, material.outputs()
    if len(names) == 1:
        return Html()
    kind = "Class" if material.evidence.study.class_names else "Output"
    buttons = [
        tag(
            "label",
            tag("input", type="radio", name="output", id=f"output-{at}", checked="" if at == outputs[0] else None),
            names[at],
        )
        for at in outputs
    ]
    extent = f"Plots are drawn for the {len(outputs)} of {len(names):,} outputs that vary most. The tables hold all."
    switch = tag("div", tag("b", kind), *buttons, class_="switch", role="radiogroup", aria_label=kind)
    return joined([tag("p", extent, class_="notice") if len(outputs) < len(names) else "", switch])


def _switch_rules(outputs: list[int]) -> str:
    hidden = ",".join(f'body:has(#output-{at}:checked) [data-output]:not([data-output="{at}"])' for at in outputs)
    return f"@media screen {{ {hidden} {{ display: none; }} }}"
