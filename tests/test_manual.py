"""The manual's links lead somewhere, and its reference leaves nothing out."""

import re
from dataclasses import fields

import click
import pytest
from support import REPOSITORY

import edge_cl
from edge_cl.cli.main import main

README = REPOSITORY / "README.md"
DOCS = sorted((REPOSITORY / "docs").rglob("*.md"))
REFERENCE = REPOSITORY / "docs/reference"
REPORTS = [
    ("learn", edge_cl.LessonReport),
    ("status", edge_cl.Status),
    ("suggest", edge_cl.Suggestion),
    ("audit", edge_cl.Audited),
    ("rename", edge_cl.Renamed),
    ("undo", edge_cl.Undone),
    ("forget", edge_cl.Forgotten),
    ("forget", edge_cl.ForgottenImages),
    ("review", edge_cl.Reviewed),
    ("merge", edge_cl.Merged),
    ("export", edge_cl.ExportReport),
    ("profile", edge_cl.ProfileReport),
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def anchors(page):
    """Of the headings, as GitHub spells them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path if path else page).resolve(), anchor


def reference_of(command):
    """Its section, with the page's opening and the shared options if it links to those."""
    opening, *rest = prose(REFERENCE / "commands.md").split("\n## ")
    sections = dict(section.split("\n", 1) for section in rest)
    shared = sections["Learner options"] if "(#learner-options)" in sections[command] else ""
    return opening + sections[command] + shared


@pytest.mark.parametrize(
    "page",
    [README, REPOSITORY / "CHANGELOG.md", *DOCS],
    ids=lambda page: str(page.relative_to(REPOSITORY)),
)
def test_links_resolve(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in DOCS} <= {target for target, _ in links(README)}


@pytest.mark.parametrize("command", main.commands)
def test_every_option_is_in_the_reference(command):
    options = [each for each in main.commands[command].params if isinstance(each, click.Option)]
    names = {name for option in options for name in option.opts + option.secondary_opts}
    assert names <= set(re.findall(r"`(--[\w-]+)", reference_of(command)))


@pytest.mark.parametrize(("command", "report"), REPORTS)
def test_every_field_of_a_report_is_in_the_reference(command, report):
    names = {field.name for field in fields(report)}
    assert names <= set(re.findall(r"`(\w+)`", reference_of(command)))


def test_every_python_name_is_in_the_reference():
    names = {name for name in [*edge_cl.__all__, *vars(edge_cl.Learner)] if name[0] != "_"}
    assert names <= set(re.findall(r"`(\w+)", prose(REFERENCE / "python.md")))
