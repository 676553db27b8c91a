"""Run the scorecard, or compare two runs. A run that was stopped goes on where it was."""

import argparse
import json
import multiprocessing
import os
import pickle
import re
import sys
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from benchmarks.scorecard import report, trial
from benchmarks.scorecard.rows import ROWS, Row
from benchmarks.scorecard.tasks import TASKS
from sdulearn import InputError
from sdulearn.experiments.tracking.runs import git_commit

FOLDER = Path("results/scorecard")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", help="of this run; by default the commit, if nothing is changed")
    parser.add_argument("--quick", action="store_true", help="one seed in place of three")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", default="", help="a regular expression for the rows to run")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="each has one thread")
    parser.add_argument("--release", type=Path, help="a checkout to measure in place of this one")
    parser.add_argument("--compare", nargs=2, metavar=("BEFORE", "AFTER"), help="two runs' names")
    parser.add_argument("--no-tracking", action="store_true", help="log nothing to MLflow")
    options = parser.parse_args()
    if options.release and not (options.release / "src/sdulearn").is_dir():
        parser.error(f"{options.release} is no checkout of sdulearn")
    for name in options.compare or ():
        if not _trials_file(name).exists():
            parser.error(f"there is no run {name} in {FOLDER / 'runs'}")
    if not options.name and not options.compare:
        commit = git_commit()
        if options.release or commit is None or commit.has_uncommitted_changes:
            parser.error("no commit describes this code, so give the run a --name")
        options.name = commit.id[:7]
    return options


def main() -> None:
    options = parse_options()
    if options.compare:
        before, after = (_read(_trials_file(name)) for name in options.compare)
        print(report.markdown(report.comparison(before, after)))
        return

    rows = _with_data([row for row in ROWS if re.search(options.rows, row.name)])
    wanted = [(row, seed) for seed in range(1 if options.quick else options.seeds) for row in rows]
    if not wanted:
        sys.exit("error: no row is left to run.")
    # The workers inherit both of these.
    os.environ["OMP_NUM_THREADS"] = "1"
    if options.release:
        sys.path.insert(0, str(options.release.resolve() / "src"))
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        trials = _run(pool, trial.run_model, wanted, _trials_file(options.name))
        baselines = _run(pool, trial.run_baselines, wanted, FOLDER / "baselines.jsonl")

    table = report.summary(trials, baselines)
    page = FOLDER / f"{options.name}.md"
    page.write_text(report.markdown(table) + "\n")
    print(page.read_text())
    if not options.no_tracking:
        _log(options.name, table, page)


def _with_data(rows: list[Row]) -> list[Row]:
    """Those whose data is at hand. Each task is prepared once, embeddings and all, and kept."""
    absent = set()
    for name in dict.fromkeys(row.task for row in rows):
        file = _task_file(name)
        if file.exists():
            continue
        try:
            task = TASKS[name]()
        except (FileNotFoundError, InputError) as error:
            print(f"Skipping {name}: {error}", file=sys.stderr)
            absent.add(name)
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_suffix(".part")
        unfinished.write_bytes(pickle.dumps(task))
        unfinished.replace(file)
    return [row for row in rows if row.task not in absent]


def _run(
    pool: Executor,
    work: Callable[[Row, int, Path], dict[str, float]],
    wanted: list[tuple[Row, int]],
    file: Path,
) -> pd.DataFrame:
    """Add to `file` the wanted trials that it lacks, and return all of them."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    done = set(_read(file)[["row", "seed"]].itertuples(index=False, name=None))
    futures = {
        pool.submit(work, row, seed, _task_file(row.task)): {"row": row.name, "seed": seed}
        for row, seed in wanted
        if (row.name, seed) not in done
    }
    for future in tqdm(as_completed(futures), file.stem, total=len(futures), disable=None):
        with file.open("a") as stream:
            print(json.dumps(futures[future] | future.result()), file=stream)
    keys = pd.DataFrame([(row.name, seed) for row, seed in wanted], columns=["row", "seed"])
    return keys.merge(_read(file))


def _read(file: Path) -> pd.DataFrame:
    trials = [json.loads(line) for line in file.read_text().splitlines()]
    return pd.DataFrame(trials) if trials else pd.DataFrame(columns=["row", "seed"])


def _log(name: str, table: pd.DataFrame, page: Path) -> None:
    """A run with the means and the table, and one below it for each row."""
    from sdulearn.experiments.tracking.meter import hardware
    from sdulearn.experiments.tracking.runs import provenance_tags, start_run
    from sdulearn.experiments.tracking.writer import MlflowWriter

    figures = table.select_dtypes("number")
    with start_run(
        MlflowWriter("sdulearn-scorecard"),
        name,
        {"stage": "scorecard"},
        tags=provenance_tags(),
        hardware=hardware("auto"),
    ) as run:
        run.log_metrics(figures.loc["mean"].dropna().to_dict())
        run.log_artifact(page)
        for row, values in figures.drop(index="mean").iterrows():
            with run.child(row, {}) as child:
                child.log_metrics(values.dropna().to_dict())


def _trials_file(name: str) -> Path:
    return FOLDER / "runs" / f"{name}.jsonl"


def _task_file(name: str) -> Path:
    return FOLDER / "tasks" / f"{name}.pickle"


if __name__ == "__main__":
    main()
