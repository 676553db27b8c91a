"""Measure time and memory side by side with peers, print the tables, and log them to MLflow."""

import argparse
import sys
import warnings
from pathlib import Path

import torch
from threadpoolctl import threadpool_info

from benchmarks.speed import floors, memory, processes, questions, scaling
from benchmarks.speed.bench import Bench
from sdulearn.core.errors import InputError
from sdulearn.experiments.files import write_text
from sdulearn.experiments.tracking.meter import hardware
from sdulearn.experiments.tracking.runs import provenance_tags, start_run
from sdulearn.experiments.tracking.writer import MlflowWriter

USUAL_PARTS = {
    "lightgbm": processes.against_lightgbm,
    "release": processes.against_a_release,
    "threads": processes.beside_a_busy_core,
    "counting": processes.against_a_given_count,
    "questions": questions.against_a_tenth_of_the_items,
    "floor": floors.against_the_floor,
    "certificate": floors.certificate_against_pgd,
    "adversarial": scaling.against_adversarial_training,
    "rows": scaling.against_a_tenth_of_the_rows,
}
# This one writes a file of 2 GiB, and takes about as long as the others together.
PARTS = USUAL_PARTS | {"millions": memory.against_a_tenth_of_the_pairs}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"some of: {', '.join(PARTS)}; by default all but the last"
    )
    parser.add_argument("--release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--device", default="auto", help="the peers and the trees stay on the CPU")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--patience", type=float, default=5, help="seconds that end the repeats")
    parser.add_argument(
        "--cpu-seconds", action="store_true", help="for a busy machine, with OMP_NUM_THREADS=1"
    )
    parser.add_argument("--scale", type=float, default=1, help="a share of every size, for a trial")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; choose among {', '.join(PARTS)}")
    if options.release and not (options.release / "src/sdulearn").is_dir():
        parser.error(f"{options.release} is no checkout of sdulearn")
    return options


def describe_machine(bench: Bench) -> str:
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    clock = "CPU" if bench.cpu_seconds else "wall"
    return (
        f"{bench.run.hardware.name}. Threads: {torch.get_num_threads()}. "
        f"OpenBLAS kernels: {', '.join(sorted(kernels)) or 'none'}. Times are {clock} seconds."
    )


def main() -> None:
    options = parse_options()
    warnings.simplefilter("ignore")
    with start_run(
        MlflowWriter("sdulearn-speed"),
        "benchmark",
        {"stage": "benchmark", **vars(options)},
        tags=provenance_tags(),
        hardware=hardware(options.device),
    ) as run:
        bench = Bench(
            run=run,
            device=options.device,
            repeats=options.repeats,
            patience=options.patience,
            cpu_seconds=options.cpu_seconds,
            scale=options.scale,
            release=options.release,
        )
        bench.say(describe_machine(bench))
        for name in options.parts or USUAL_PARTS:
            bench.say(f"\n## {name}\n")
            PARTS[name](bench)
            write_text(Path("results/speed.md"), "\n".join(bench.lines) + "\n")
        run.log_artifact(Path("results/speed.md"))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"error: {error}")
