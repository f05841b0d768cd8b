import inspect
import math
import re
from importlib.util import find_spec
from itertools import zip_longest

import numpy as np
import pytest

import hankelspan
from docs.tools import examples, reference
from hankelspan.options.declaration import Section
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
HOW_TOS = sorted((ROOT / "docs" / "howto").glob("*.md"))
WITH_EXAMPLES = [ROOT / "README.md", ROOT / "docs" / "python.md", ROOT / "docs" / "ideas.md"]


NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?")


def differences(shown, printed):
    """The shown lines that were not printed: with other words, or a number off by over 15%."""

    def agree(one, other):
        numbers = ([float(n.replace(",", "")) for n in NUMBER.findall(x)] for x in (one, other))
        same_words = NUMBER.sub("0", one).split() == NUMBER.sub("0", other).split()
        return same_words and np.allclose(*numbers, rtol=0.15, atol=0.005)

    pairs = zip_longest(shown.splitlines(), printed.splitlines(), fillvalue="")
    return [pair for pair in pairs if not agree(*pair)]


def test_a_wrong_figure_or_word_is_a_difference():
    assert not differences("accuracy  91.5%", "accuracy 92.0%")
    assert differences("accuracy 91.5%", "accuracy 50.0%")
    assert differences("1 normal", "1 anomalous")


@pytest.mark.parametrize("page", WITH_EXAMPLES + HOW_TOS, ids=lambda page: page.name)
def test_the_examples_run_and_print_what_is_shown(page):
    """Rounding differs between processors, and may turn a draw or a near tie. So drawn sequences
    are not compared, and one line in ten may differ."""
    text = page.read_text("utf-8")
    if "It needs the `qr` extra:" in text and not find_spec("sparseqr"):
        text = text.partition("It needs the `qr` extra:")[0]
    shown, printed = examples.outputs(text), examples.outputs(examples.rerun(text))
    assert shown or page not in HOW_TOS
    blocks = zip(shown, printed, strict=True)
    compared = [(was, now) for (code, was), (_, now) in blocks if "sample" not in code]
    wrong = [pair for block in compared for pair in differences(*block)]
    assert len(wrong) <= math.ceil(sum(was.count("\n") for was, _ in compared) / 10), wrong


def test_the_reference_is_up_to_date():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "Run `make docs`."


def test_every_command_and_flag_is_described_and_listed(cli):
    listed, found = cli("--help").out, dict(reference.commands())
    assert {name.split()[0] for name in found} == set(reference.top().commands)
    assert listed.index("\n  learn ") < listed.index("\n  score ") < listed.index("\n  resume ")
    for name, command in found.items():
        shown = cli(*name.split(), "--help").out
        assert f"hankelspan {name} " in shown.partition("Example")[2], name
        for parameter in command.params:
            assert parameter.help, (name, parameter.name)
            assert parameter.param_type_name == "argument" or parameter.opts[0] in shown
    shown = cli("learn", "--help").out
    assert shown.index("--refine") < shown.index(Section.READING) < shown.index("--partition")


def test_every_public_function_class_and_parameter_is_described():
    missing = []
    for name, value in reference.members():
        prose, meanings = reference.described(value)
        named = (p.name for p in reference.parameters_of(value) if p.kind is not p.VAR_KEYWORD)
        missing += [f"{name}: {key}" for key in named if key not in meanings] + [name] * (not prose)
        if inspect.isclass(value) or "." not in name:
            assert value.__name__ == name
    assert missing == []
    assert "padding" in reference.described(hankelspan.Model.score)[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_result_is_missing(page):
    text = page.read_text("utf-8")
    assert not re.search(r"<!-- (\w+) -->\s*<!-- /\1", text)
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
