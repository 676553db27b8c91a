"""A project folder: how it is made, upgraded and entered."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import sdulearn
from sdulearn.core.atomic import atomic_path
from sdulearn.core.errors import InputError
from sdulearn.experiments.params import Params, load_params

FORMAT = 3
"""Raise it when projects need a new dvc.yaml, which states it under `vars`."""
_OLDEST_READABLE_RESULTS = 2

_FILES = ("dvc.yaml", "params.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore")


def template(name: str) -> Path:
    """A file of a new project. They are the repository's own, and the wheel carries copies."""
    in_wheel = Path(__file__).with_name("template") / name
    in_checkout = Path(sdulearn.__file__).resolve().parents[2] / name
    return in_wheel if in_wheel.exists() else in_checkout


def project_format(folder: Path) -> int | None:
    """None if the folder has no dvc.yaml that runs sdulearn's stages."""
    file = folder / "dvc.yaml"
    text = file.read_bytes() if file.is_file() else b""
    if b"sdulearn stage " not in text:
        return None
    stated = re.search(rb"project_format: *(\d+)", text)
    return int(stated[1]) if stated else 1  # Format 1 did not say.


def check_project_format(folder: Path, *, oldest: int = FORMAT) -> None:
    found = project_format(folder) or FORMAT
    if found < oldest:
        raise InputError(
            "This project was made by an earlier sdulearn. Run `sdulearn init .` to upgrade it, "
            "which keeps params.yaml, the runs and the studies."
        )
    if found > FORMAT:
        raise InputError(
            f"This project has format {found}, and this sdulearn runs up to {FORMAT}. Upgrade "
            "sdulearn."
        )


def init_project(folder: Path, *, git: bool = True) -> list[str]:
    """Write what the project lacks, and lose nothing. Returns what the user should know."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give the name of a folder.")
    notes = []
    found = project_format(folder)
    if found is not None and found < FORMAT:
        backup = _move_aside(folder / "dvc.yaml", found)
        notes.append(
            f"Upgraded dvc.yaml to format {FORMAT}. The old one is now {backup}: copy any edits "
            "of yours from there."
        )
        if found == 1:
            notes += _remove_link_to_package(folder)
    check_project_format(folder)

    kept = [name for name in _FILES if (folder / name).exists()]
    if kept:
        notes.append(f"Kept what was there: {', '.join(kept)}.")
    for name in _FILES:
        if name not in kept:
            with atomic_path(folder / name) as draft:
                shutil.copyfile(template(name), draft)
    (folder / "data").mkdir(exist_ok=True)
    if git and not (folder / ".git").exists() and shutil.which("git"):
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=False)
    if not (folder / ".git").exists():
        with suppress(FileExistsError), (folder / ".dvc/config.local").open("x") as local:
            local.write("[core]\n    no_scm = true\n")

    if not str(folder.resolve()).isascii():
        notes.append(
            "The project's path has an accent or another character outside ASCII. With such a "
            "path, DVC's `exp run --temp` fails and its `--queue` hangs. To use those, move the "
            "project."
        )
    return notes


def _remove_link_to_package(folder: Path) -> list[str]:
    """Format 1 linked the package into the project, for its stages to depend on."""
    link = folder / "src/sdulearn"
    notes = []
    if link.is_symlink():
        link.unlink()
        notes.append(f"Removed the link {link}.")
    elif link.is_dir() and not link.samefile(Path(sdulearn.__file__).parent):
        # `dvc exp apply`, or Windows, made the link a copy. The user may have edited it.
        aside = _move_aside(link, 1)
        notes.append(f"{link} was a copy of the earlier package. It is now {aside}, and unused.")
    with suppress(OSError):
        link.parent.rmdir()  # Only if it is empty.
    return notes


def _move_aside(path: Path, old_format: int) -> Path:
    backup = path.with_name(f"{path.name}.format-{old_format}")
    while backup.exists():
        backup = backup.with_name(f"{backup.name}.bak")
    return path.rename(backup)


def enter_project(arguments: list[str]) -> Params:
    """Get ready to work in this folder's project. `arguments` would start this command again."""
    check_project_format(Path(), oldest=_OLDEST_READABLE_RESULTS)
    _switch_to_local_code(arguments)
    # Last on the path, so that a user's module hides no library.
    sys.path += [str(Path.cwd()), str(Path.cwd() / "src")]
    return load_params()


def _switch_to_local_code(arguments: list[str]) -> None:
    """In a checkout of sdulearn itself, run that checkout's code and not another's.

    A queued or temporary experiment is a snapshot, but an editable install is the live code.
    """
    source = Path("src").absolute()
    is_checkout = (source / "sdulearn/__main__.py").is_file()
    if not is_checkout or (source / "sdulearn/__init__.py").samefile(sdulearn.__file__):
        return
    path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "sdulearn", *arguments]
    environment = os.environ | {"PYTHONPATH": path}
    if os.name == "nt":  # Windows has no exec that its parent would wait for.
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)
