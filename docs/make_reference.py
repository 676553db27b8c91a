"""Write reference.md from the docstrings of the public interface: `make reference`."""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from docstring_parser import DocstringParam, DocstringStyle, parse

import sdulearn
from sdulearn import attacks, cli, model_selection

PAGE = Path(__file__).with_name("reference.md")

_INTRODUCTION = """\
# Reference

These names, the commands' flags and output columns, the [metrics](tracking.md#the-stages-runs) and
the [keys of params.yaml](params.md) are the public interface, and keep working in later releases.
All else in the package is internal. `make reference` writes this page from the docstrings.
"""
# The package's other names follow these.
_FIRST = [
    "PairClassifier",
    "PairBoostingClassifier",
    "TableClassifier",
    "suggest_pairs",
    "AccuracyCheck",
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


def page() -> str:
    """The text of reference.md."""
    objects = public_objects()
    blocks = [_INTRODUCTION.strip(), _contents(objects), "## Commands", *_commands()]
    described_in: dict[str, str] = {}
    for path, thing in objects.items():
        blocks += [f"## {thing.__name__}", *_entry(path, thing)]
        if inspect.isclass(thing):
            blocks += _methods(thing, described_in)
    return "\n\n".join(blocks) + "\n"


def _contents(objects: dict[str, Any]) -> str:
    rows = ["| name | summary |", "|---|---|"]
    for thing in objects.values():
        rows.append(f"| {_link(thing.__name__)} | {_summary(thing)} |")
    return "\n".join(rows)


def _commands() -> list[str]:
    rows = ["| command | summary |", "|---|---|"]
    for command in cli.COMMANDS:
        rows.append(f"| `{command.__name__}` | {_summary(command)} |")
    return ["`sdulearn COMMAND --help` lists a command's options.", "\n".join(rows)]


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
    """The signature, the description, and the lists of parameters and attributes."""
    yield f"```text\n{_signature(name, thing)}\n```"
    docstring = parse(inspect.getdoc(thing) or "", DocstringStyle.NUMPYDOC)
    yield (docstring.description or "").strip()
    for kind, heading in {"param": "Parameters", "attribute": "Attributes"}.items():
        items = [_item(item) for item in docstring.params if item.args[0] == kind]
        if items:
            yield f"**{heading}**"
            yield "\n".join(items)
    if docstring.returns is not None:
        returns = docstring.returns
        yield _wrapped(f"**Returns** {returns.type_name}. {returns.description or ''}")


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


def _summary(thing: Any) -> str:
    return thing.__doc__.partition("\n")[0]


def _link(name: str) -> str:
    return f"[`{name}`](#{name.lower()})"


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
