"""Processes of their own, which share one import of the libraries but none of sdulearn."""

import multiprocessing
import os
import sys
from contextlib import contextmanager

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "fastapi",
        "mlflow.pyfunc",
        "mlflow.store.tracking.sqlalchemy_store",
        "networkx",
        "optuna",
        "sklearn.cluster",
        "skops.io",
        "torch",
    ]
)
_LOG = "processes.log"
_COMMAND = """
import runpy, sys
sys.argv[1:] = {arguments!r}
runpy.run_module("sdulearn", run_name="__main__")
"""
_OWN_WRITER = """
from sdulearn.experiments import stages
from sdulearn.experiments.tracking.writer import MlflowWriter
stages.ChildWriter = MlflowWriter
"""


@contextmanager
def _running(folder, script):
    (folder / _LOG).touch()
    process = _CONTEXT.Process(target=_main, args=(folder, dict(os.environ), script))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _main(folder, environment, script):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with (folder / _LOG).open("a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    exec(script, {})


def forked(folder, *arguments, child_writer=True):
    """`sdulearn ARGUMENTS`, which prints to the folder's log, and is killed on leaving.

    Without its `child_writer` a stage starts sooner, but a signal may cut a call to MLflow short.
    """
    setup = "" if child_writer else _OWN_WRITER
    return _running(folder, setup + _COMMAND.format(arguments=arguments))


def printed_by(script, folder):
    """Run Python code to its end."""
    with _running(folder, script) as process:
        assert status_of(process) == 0, log_of(folder)
    return log_of(folder)


def log_of(folder):
    return (folder / _LOG).read_text()


def status_of(process, seconds=1800):
    process.join(seconds)
    return process.exitcode
