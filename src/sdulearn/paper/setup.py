"""Write the paper's settings into a project of their own, for the usual pipeline to run."""

import io
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sdulearn.errors import InputError, suggestion
from sdulearn.methods.table import METHODS
from sdulearn.pipeline.artifacts.files import write_text
from sdulearn.pipeline.project import init_project, template

_NOTICE = "# `sdulearn paper` writes this file anew at each start.\n"


def paper_params(
    datasets: list[str], methods: list[str], seeds: int | None, small: bool
) -> dict[str, Any]:
    """The content of params.yaml for the paper. Empty lists and None keep the paper's choice."""
    yaml = YAML(typ="safe", pure=True)
    params = yaml.load(template("params.yaml"))
    settings = yaml.load(Path(__file__).with_name("settings.yaml"))
    changes = settings["full"] | (settings["small"] if small else {})
    if datasets:
        changes["run.datasets"] = _selection("datasets", datasets, params["datasets"])
    if methods:
        changes["run.methods"] = _selection("methods", methods, METHODS)
        if "qsg-atsdu" not in methods:
            changes["paper"] = {"page": True, "experiments": []}
    if seeds:
        changes |= {"seeds": seeds, "ablate.seeds": seeds}

    for key, value in changes.items():
        *parents, last = key.split(".")
        if parents[:1] == ["methods"] and parents[2:] == ["settings"]:
            # A section replaces the method's own, so one more setting must come with those.
            entry = params["methods"].setdefault(parents[1], {})
            entry.setdefault("settings", dict(METHODS[parents[1]].settings))
        section = params
        for parent in parents:
            section = section.setdefault(parent, {})
        # A copy, since YAML would write a shared part as an alias, which `dvc exp run` mishandles.
        section[last] = json.loads(json.dumps(value))
    return params


def _selection(kind: str, names: list[str], known: Collection[str]) -> list[str]:
    for name in names:
        if name not in known:
            raise InputError(f"{name} is not among the {kind}. {suggestion(name, known)}")
    return list(dict.fromkeys(names))


def describe(params: dict[str, Any], folder: Path) -> str:
    run = params["run"]
    lines = [f"In {folder}, with {params['seeds']} seed(s): {', '.join(run['methods'])}"]
    for dataset in run["datasets"]:
        trials = params["budgets"].get(dataset, {}).get("trials", params["tune"]["trials"])
        lines.append(f"  on {dataset}, with {trials} trials a search, and ablations")
    lines.append(f"  experiments on digits: {', '.join(params['paper']['experiments']) or 'none'}")
    lines.append("Stop it at any time. The same command resumes, and skips the finished stages.")
    return "\n".join(lines)


def prepare(params: dict[str, Any], folder: Path) -> None:
    file = folder / "params.yaml"
    if file.exists() and not file.read_text(encoding="utf-8").startswith(_NOTICE):
        raise InputError(f"{folder} holds another project's params.yaml. Choose another --folder.")
    text = io.StringIO()
    YAML().dump(params, text)
    write_text(file, _NOTICE + text.getvalue())
    init_project(folder, git=False)
    write_text(folder / "dvc.yaml", template("dvc.yaml").read_text(encoding="utf-8"))
