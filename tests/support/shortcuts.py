"""What spares a project's tests the time of its libraries, and changes no result.

test_installed.py runs every stage in a process of its own, which none of these patches reach.
"""

import json
import tempfile
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import optuna
from dvc.utils.serialize import parse_yaml
from mlflow import MlflowClient
from optuna.storages._rdb.storage import _VersionManager

from sdulearn.experiments.params import read_yaml as read_in_full
from sdulearn.experiments.tracking.databases import sqlite_uri

_read_head_version = _VersionManager.get_head_version
_head_versions = []


@cache
def empty_store(name):
    create_tables = {"mlflow.db": MlflowClient, "optuna.db": optuna.storages.RDBStorage}[name]
    with tempfile.TemporaryDirectory() as folder:
        create_tables(sqlite_uri(Path(folder, name)))
        return Path(folder, name).read_bytes()


@cache
def _parse_once(text):
    return parse_yaml(text, "a project's file")


def _parse(text, _path=None, typ="safe"):
    """JSON is YAML too, and is far quicker to read. So the tests and their DVC write it."""
    return json.loads(text) if text.startswith("{") else deepcopy(_parse_once(text))


def read_yaml(path):
    return _parse(path.read_text(encoding="utf-8"))


def _read_json_quickly(patch):
    """Other YAML is still read as it is for users, with their errors."""

    def read(path):
        return read_yaml(path) if path.read_bytes().startswith(b"{") else read_in_full(path)

    patch.setattr("sdulearn.experiments.params.read_yaml", read)
    patch.setattr("sdulearn.experiments.stages.check.read_yaml", read)


def let_dvc_write_json(patch):
    patch.setattr("dvc.utils.serialize._yaml.parse_yaml", _parse)
    patch.setattr("dvc.utils.strictyaml.parse_yaml", _parse)
    patch.setattr("dvc.utils.serialize._yaml._dump", json.dump)


def _read_optunas_migrations_once(patch):
    def head_version(manager):
        if not _head_versions:
            _head_versions.append(_read_head_version(manager))
        return _head_versions[0]

    patch.setattr(_VersionManager, "get_head_version", head_version)


def _log_models_without_the_package(patch):
    """It has hundreds of files, which are copied three times. Here they load the installed one."""
    patch.setattr("sdulearn.experiments.tracking.writer.CARRIED_CODE", ())


def draw_blank_charts(patch):
    blank = np.zeros((1, 1, 4), np.uint8)
    patch.setattr("sdulearn.experiments.report.charts._pixels", lambda _: blank)


def take_all(patch):
    """Those that suit every test of a project."""
    _read_json_quickly(patch)
    _read_optunas_migrations_once(patch)
    _log_models_without_the_package(patch)
