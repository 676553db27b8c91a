"""Commands in processes of their own, which share one import of the libraries."""

import multiprocessing
import os
import sys
from contextlib import contextmanager

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["sdulearn.experiments.stages.worker", "sdulearn.cli"])


@contextmanager
def forked(project, *arguments, child_writer=False):
    """`sdulearn ARGUMENTS`, which logs to the project's file, and is killed on leaving.

    Without its `child_writer` it starts sooner, but a signal may cut a call to MLflow short.
    """
    given = (project.root, dict(os.environ), arguments, child_writer)
    process = _CONTEXT.Process(target=_main, args=given)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _main(folder, environment, arguments, child_writer):
    from sdulearn import cli
    from sdulearn.experiments import stages
    from sdulearn.experiments.tracking.writer import MlflowWriter

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with (folder / "processes.log").open("a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    if not child_writer:
        stages.ChildWriter = MlflowWriter
    sys.argv[1:] = arguments
    cli.main()


def status_of(process, seconds):
    process.join(seconds)
    return process.exitcode
