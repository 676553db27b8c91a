"""A run ends with a true status, whatever ends its stage."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from project import wait_for
from sdulearn.experiments.params import load_params
from sdulearn.experiments.tracking.store import open_experiment
from sdulearn.experiments.tracking.tracker import Tracker
from sdulearn.experiments.tracking.writer import MlflowWriter

pytestmark = pytest.mark.slow


@pytest.fixture
def tracker(project):
    project.add_empty_stores()
    return Tracker(load_params(), MlflowWriter("sdulearn"))


def test_a_crash_is_a_failed_run_with_no_journal(project, tracker):
    with pytest.raises(ZeroDivisionError), tracker.stage_run("report", {}):
        _ = 1 / 0
    (run,) = project.runs()
    assert (run.info.status, run.data.tags["error"][:17]) == ("FAILED", "ZeroDivisionError")
    assert not (project.root / "results/runs").exists()


def test_a_live_run_is_not_taken_for_dead_and_threads_keep_their_parent(project, tracker):
    def child(parent):
        with parent.child("child", {}) as run:
            return run.id

    with tracker.stage_run("report", {}) as run, ThreadPoolExecutor() as pool:
        client = open_experiment("sdulearn").client
        assert client.get_run(run.id).info.status == "RUNNING"
        assert client.get_parent_run(pool.submit(child, run).result()).info.run_id == run.id


def stage_script(setup):
    """The fetch stage as the command runs it, after some lines that set a fault up."""
    return f"{setup}\nimport sys; sys.argv[1:] = ['stage', 'fetch', 'digits']\n" + (
        "from sdulearn.cli import main; main()"
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_as_a_run_is_created_leaves_it_killed_and_no_process(project, number):
    project.add_empty_stores()
    # The signal comes when the run has been asked for, and its id is not yet back.
    setup = f"""
import os, signal
from multiprocessing.connection import Connection
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
receive = Connection.recv
def signal_and_receive(pipe):
    Connection.recv = receive
    print("ready", flush=True)
    input()
    os.kill(os.getpid(), {number.value})
    return receive(pipe)
Connection.recv = signal_and_receive
"""
    with project.start(sys.executable, "-c", stage_script(setup), stdin=-1) as stage:
        assert stage.stdout.readline() == "ready\n"
        children = psutil.Process(stage.pid).children()
        output = stage.communicate("\n")[0]
    assert "Traceback" not in output
    assert [run.info.status for run in project.runs()] == ["KILLED"]

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert children
    wait_for(lambda: all(map(has_ended, children)))


def test_a_full_disk_is_one_line(project):
    project.add_empty_stores()
    # No file may grow past this size, which is less than the store's. Writes then fail.
    script = stage_script("import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (30_000, 30_000))")
    output = project.run(sys.executable, "-B", "-c", script, fails=True)
    assert "Traceback" not in output
    assert output.splitlines()[-1].startswith("error: ")
    assert "disk" in output.splitlines()[-1]
    assert "SDULEARN_DEBUG" not in output
