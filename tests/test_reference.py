"""The look-up pages against the code, and the docstrings' examples."""

import doctest
import inspect
import runpy

import pytest
import typer
from docstring_parser import DocstringStyle, parse

from project import REPOSITORY
from sdulearn import cli

MAKER = runpy.run_path(str(REPOSITORY / "docs/make_reference.py"))
PUBLIC = MAKER["public_objects"]()
EXAMPLES = {
    name: doctest.DocTestParser().get_doctest(inspect.getdoc(thing), {}, name, None, None)
    for name, thing in PUBLIC.items()
}


def test_the_pages_are_those_of_todays_code():
    for page, text in MAKER["pages"]().items():
        assert page.read_text(encoding="utf-8") == text, "Run `make reference`."


def test_the_docstrings_list_every_parameter_and_no_other():
    for name, thing in PUBLIC.items():
        items = parse(inspect.getdoc(thing), DocstringStyle.NUMPYDOC).params
        listed = [n for item in items if item.args[0] == "param" for n in item.arg_name.split(", ")]
        if listed:
            assert sorted(listed) == sorted(inspect.signature(thing).parameters), name


def test_every_class_has_an_example():
    for name, thing in PUBLIC.items():
        if inspect.isclass(thing) and not issubclass(thing, Exception):
            assert EXAMPLES[name].examples, name


@pytest.mark.parametrize("name", [name for name, test in EXAMPLES.items() if test.examples])
@pytest.mark.slow
def test_the_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(EXAMPLES[name], out=report.append).failed, "".join(report)


def test_every_option_has_a_help_text():
    for name, command in typer.main.get_command(cli.app).commands.items():
        assert [option.name for option in command.params if not option.help] == [], name
