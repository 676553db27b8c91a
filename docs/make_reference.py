"""Write reference.md from the docstrings, and commands.md from the options: `make reference`."""

import dataclasses
import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import typer
from docstring_parser import DocstringParam, DocstringStyle, parse
from typer.core import TyperOption

import sdulearn
from sdulearn import attacks, cli, model_selection
from sdulearn.cli import options

_REFERENCE_INTRODUCTION = """\
# Python reference

These names, the [commands](commands.md) with their options and output columns, and the keys and
metrics of [params.yaml](params.md) are the public interface, and keep working in later releases.
All else in the package is internal. `make reference` writes this page from the docstrings. In the
examples' output, `...` stands for further digits.
"""
_COMMANDS_INTRODUCTION = """\
# Commands

`sdulearn COMMAND --help` prints the same text, from which `make reference` writes this page. An
error is one line and a non-zero exit status. `SDULEARN_DEBUG=1` gives its traceback.
"""
# Several commands take all the options of each of these, so the page lists them once.
_SHARED_OPTIONS = (options.Reading, options.Pairs, options.Encoding)
# The package's other names follow these.
_FIRST = [
    "PairClassifier",
    "PairBoostingClassifier",
    "TableClassifier",
    "suggest_pairs",
    "AccuracyCheck",
    "pair_loss",
    "save",
    "load",
    "QSGClassifier",
    "KernelSGDClassifier",
    "AdversarialSDUClassifier",
    "SDUClassifier",
    "SemiBoostClassifier",
]
_WIDTH = 100


def public_objects() -> dict[str, Any]:
    """Every public class and function, under its import path."""
    names = [*_FIRST, *(name for name in sdulearn.__all__ if name not in _FIRST)]
    objects = {f"sdulearn.{name}": getattr(sdulearn, name) for name in names}
    for module in (model_selection, attacks):
        objects |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    return objects


def pages() -> dict[Path, str]:
    """The text of each page, under its path."""
    blocks = {"reference.md": _reference_page(), "commands.md": _commands_page()}
    return {Path(__file__).with_name(name): "\n\n".join(blocks[name]) + "\n" for name in blocks}


def _reference_page() -> list[str]:
    objects = public_objects()
    blocks = [_REFERENCE_INTRODUCTION.strip(), _contents("name", objects.values())]
    described_in: dict[str, str] = {}
    for path, thing in objects.items():
        blocks += [f"## {thing.__name__}", *_entry(path, thing)]
        if inspect.isclass(thing):
            blocks += _methods(thing, described_in)
    return blocks


def _contents(heading: str, things: Iterable[Any]) -> str:
    rows = [f"| {_link(thing.__name__)} | {_summary(thing)} |" for thing in things]
    return "\n".join([f"| {heading} | summary |", "|---|---|", *rows])


def _methods(owner: type, described_in: dict[str, str]) -> Iterator[str]:
    """The class's methods. One that an earlier class has too, with the same text, is a link."""
    repeated: dict[str, list[str]] = {}
    for name in _method_names(owner):
        entry = list(_entry(name, getattr(owner, name)))
        first_owner = described_in.setdefault("".join(entry), owner.__name__)
        if first_owner == owner.__name__:
            yield f"### {owner.__name__}.{name}"
            yield from entry
        else:
            repeated.setdefault(first_owner, []).append(f"`{name}`")
    for first_owner, names in repeated.items():
        yield _wrapped(f"Also, as in {_link(first_owner)}: {', '.join(names)}.")


def _method_names(owner: type) -> list[str]:
    """Those of its public methods that are not scikit-learn's own, with `fit` first."""
    names = {
        name
        for base in owner.__mro__
        if base.__module__.startswith("sdulearn.")
        for name in vars(base)
        if not name.startswith(("_", "set_")) and callable(getattr(owner, name))
    }
    return sorted(names, key=lambda name: (name != "fit", name))


def _entry(name: str, thing: Callable[..., Any]) -> Iterator[str]:
    """The signature, and the docstring's sections."""
    yield f"```text\n{_signature(name, thing)}\n```"
    text = inspect.getdoc(thing) or ""
    docstring = parse(text, DocstringStyle.NUMPYDOC)
    yield (docstring.description or "").strip()
    for kind, heading in {"param": "Parameters", "attribute": "Attributes"}.items():
        items = [_item(item) for item in docstring.params if item.args[0] == kind]
        if items:
            yield f"**{heading}**"
            yield "\n".join(items)
    if docstring.returns is not None:
        returns = docstring.returns
        yield _wrapped(f"**Returns** {returns.type_name}. {returns.description or ''}")
    if examples := _paragraphs("Examples", text):
        yield "**Examples**"
        yield from (f"```pycon\n{one}\n```" if one.startswith(">>>") else one for one in examples)
    if references := _paragraphs("References", text):
        yield "**References**"
        yield "\n".join(_wrapped(f"- {one}", indent="  ") for one in references)


def _paragraphs(heading: str, docstring: str) -> list[str]:
    """Those of a numpydoc section, if the docstring has it."""
    _, *parts = re.split(r"^(\w+)\n-+\n", docstring, flags=re.MULTILINE)
    section = dict(zip(parts[::2], parts[1::2], strict=True)).get(heading)
    return section.strip().split("\n\n") if section else []


def _signature(name: str, thing: Callable[..., Any]) -> str:
    """A call with its defaults. The docstring gives the types, more readably than annotations."""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return f"class {name}({thing.__bases__[0].__name__})"
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    return _wrapped(f"{name}{inspect.Signature(parameters)}", indent="    ")


def _item(item: DocstringParam) -> str:
    text = "- " + ", ".join(f"`{name}`" for name in item.arg_name.split(", "))
    if item.type_name:
        text += f" ({item.type_name})"
    if item.description:
        text += f": {item.description}"
    return _wrapped(text, indent="  ")


def _commands_page() -> list[str]:
    blocks = [_COMMANDS_INTRODUCTION.strip(), _contents("command", cli.COMMANDS)]
    shared: dict[str, str] = {}
    group: Any = typer.main.get_command(cli.app)
    for name, command in group.commands.items():
        context = typer.Context(command)
        usage = " ".join(["sdulearn", name, *command.collect_usage_pieces(context)])
        arguments_first = sorted(command.params, key=lambda one: isinstance(one, TyperOption))
        rows = {one.name: _option_row(one, context) for one in arguments_first}
        links = []
        for kind in _SHARED_OPTIONS:
            names = [field.name for field in dataclasses.fields(kind)]
            if rows.keys() >= set(names):
                title = _summary(kind).rstrip(".")
                shared[title] = _options_table(map(rows.pop, names))
                links.append(f"[{title.lower()}](#{title.lower().replace(' ', '-')})")
        blocks += [f"## {name}", f"```text\n{usage}\n```", _with_code_flags(command.help)]
        blocks.append(_options_table(rows.values()))
        if links:
            blocks.append(_wrapped(f"Shared options: {', '.join(links)}."))
    blocks.append("## Shared options")
    for title, table in shared.items():
        blocks += [f"### {title}", table]
    return blocks


def _options_table(rows: Iterable[str]) -> str:
    return "\n".join(["| option | meaning |", "|---|---|", *rows])


def _option_row(parameter: Any, context: typer.Context) -> str:
    """An option or an argument, as `--help` writes it, with its meaning and its default."""
    written = parameter.metavar or parameter.name
    if isinstance(parameter, TyperOption) and (record := parameter.get_help_record(context)):
        written, _ = record
    meaning = _with_code_flags(parameter.help)
    if parameter.required:
        meaning += " Required."
    elif parameter.default is True:
        meaning += " On by default."
    elif parameter.default is not False and parameter.default not in (None, ""):
        meaning += f" By default `{parameter.default}`."
    cells = (cell.replace("|", r"\|") for cell in (f"`{written}`", meaning))
    return f"| {' | '.join(cells)} |"


def _with_code_flags(text: str) -> str:
    return re.sub(r"(?<!`)--[a-z-]+", r"`\g<0>`", text)


def _summary(thing: Any) -> str:
    return thing.__doc__.partition("\n")[0]


def _link(name: str) -> str:
    return f"[`{name}`](#{name.lower()})"


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)


if __name__ == "__main__":
    for file, content in pages().items():
        file.write_text(content, encoding="utf-8")
