"""Find the runs behind a result, and link them and the result to each other.

A run that the store lacks, as when DVC restored its results from the cache, is logged from its
stage's journal.
"""

from dataclasses import dataclass

from mlflow.entities import LoggedModelInput, Metric, Run

from sdulearn.experiments.files import journal_file, read_json, run_id_file, stage_label, write_text
from sdulearn.experiments.results import Result, figures_of
from sdulearn.experiments.tracking.descriptions import STUDY_TITLE
from sdulearn.experiments.tracking.runs import KEY_TAG, NOTE_TAG, PARENT_TAG, RunRecord
from sdulearn.experiments.tracking.store import Experiment
from sdulearn.experiments.tracking.writer import MlflowWriter

_TITLES = {
    "pairs": "pairs",
    "tune": "search",
    "train": "training",
    "attack": "attacks",
    "ablate": "ablations",
}
# A run that many experiments reuse lists only as many as MLflow's limit on a tag allows.
_MAX_NOTE_LENGTH = 8000


@dataclass(frozen=True)
class StageRun:
    """A stage's journal, and its run in the store."""

    record: RunRecord
    run: Run

    @property
    def id(self) -> str:
        return self.run.info.run_id


def logged_stage(writer: MlflowWriter, label: str) -> StageRun | None:
    """Find a stage's run, or log it from its journal. None if the stage had nothing to do."""
    record: RunRecord | None = read_json(journal_file(label), RunRecord | None)  # type: ignore[arg-type]
    if record is None:
        run_id_file(label).unlink(missing_ok=True)
        return None
    run = _find_run(writer, record) or writer.client.get_run(writer.write(record))
    write_text(run_id_file(label), run.info.run_id + "\n")
    return StageRun(record, run)


def _find_run(writer: MlflowWriter, record: RunRecord) -> Run | None:
    query = f"tags.{KEY_TAG} = '{record.key}' AND attributes.status = 'FINISHED'"
    return next(iter(writer.experiment.runs(query)), None)


def seed_runs(writer: MlflowWriter, stage: StageRun | None) -> dict[int, Run]:
    """The runs below a train or an attack stage, by seed."""
    if stage is None:
        return {}
    children = writer.experiment.runs(f"tags.`{PARENT_TAG}` = '{stage.id}'")
    return dict(sorted((int(run.data.params["seed"]), run) for run in children))


def logged_stages(writer: MlflowWriter, dataset: str, method: str) -> dict[str, StageRun]:
    """The runs of a method's stages, without the stages that had nothing to do."""
    stages = {}
    for stage in _TITLES:
        subject = (dataset,) if stage == "pairs" else (dataset, method)
        found = logged_stage(writer, stage_label(stage, *subject))
        if found is not None:
            stages[stage] = found
    return stages


def link_to_source(writer: MlflowWriter, dataset: str, *, stage: str, source: str) -> None:
    """Link the run of a data set's `stage` to that of the stage `source`, whose files it read."""
    later = logged_stage(writer, stage_label(stage, dataset))
    earlier = logged_stage(writer, stage_label(source, dataset))
    tag = f"{source}_run"
    if later is None or earlier is None or tag in later.run.data.tags:
        return
    line = f"Made from: [{source}]({writer.experiment.link(earlier.id)})."
    writer.client.set_tag(later.id, NOTE_TAG, f"{line}\n\n{later.run.data.tags[NOTE_TAG]}")
    writer.client.set_tag(later.id, tag, earlier.id)


@dataclass(frozen=True)
class Lineage:
    """The runs behind one result."""

    experiment: Experiment
    stages: dict[str, StageRun]
    best_trial: Run | None
    trained: dict[int, Run]
    attacked: dict[int, Run]

    @classmethod
    def of(cls, writer: MlflowWriter, stages: dict[str, StageRun]) -> "Lineage":
        return cls(
            experiment=writer.experiment,
            stages=stages,
            best_trial=_best_trial(writer, stages.get("tune")),
            trained=seed_runs(writer, stages.get("train")),
            attacked=seed_runs(writer, stages.get("attack")),
        )

    @property
    def study(self) -> str | None:
        return self.stages["tune"].record.tags.get("study") if "tune" in self.stages else None

    def tags(self) -> dict[str, str]:
        """The same links as ids, for programs."""
        tags = {f"{stage}_run": found.id for stage, found in self.stages.items()}
        if self.study is not None:
            tags["study"] = self.study
        if self.best_trial is not None:
            tags["best_trial_run"] = self.best_trial.info.run_id
        return tags

    def model_ids(self) -> dict[int, str]:
        """Each seed's logged model."""
        ids = {}
        for seed, run in self.trained.items():
            outputs = self.experiment.client.get_run(run.info.run_id).outputs
            if outputs and outputs.model_outputs:
                ids[seed] = outputs.model_outputs[0].model_id
        return ids

    def links(self) -> str:
        """To the stages' runs, the study and the models, in about two lines of Markdown."""
        sentences = [f"Made by: {self._stage_links()}."]
        if self.study is not None:
            sentences.append(f"{STUDY_TITLE}`{self.study}`.")
        models = [
            f"[{seed}]({self.experiment.page(f'models/{model_id}')})"
            for seed, model_id in self.model_ids().items()
        ]
        if models:
            sentences.append(f"Models by seed: {', '.join(models)}.")
        return " ".join(sentences)

    def links_by_seed(self) -> str:
        """A Markdown list of the runs below the stages' own."""
        return "\n".join(f"- Seed {seed}: {self._seed_links(seed)}" for seed in self.trained)

    def link_back(self, result_id: str, title: str) -> None:
        """Add links to the result, and to each other, to the description of each run."""
        line = f"Result: [{title}]({self.experiment.link(result_id)})"
        runs = [found.run for stage, found in self.stages.items() if stage != "pairs"]
        if self.best_trial is not None:
            runs.append(self.best_trial)
        for run in runs:
            self._prepend(run, result_id, f"{line}, made by: {self._stage_links()}.")
        for seeds in (self.trained, self.attacked):
            for seed, run in seeds.items():
                links = f"made by: {self._stage_links()}. This seed: {self._seed_links(seed)}."
                self._prepend(run, result_id, f"{line}, {links}")

    def give_models_their_figures(self, result: Result, experiment: str) -> None:
        """Show each seed's test figures beside its model, on MLflow's page of models."""
        client = self.experiment.client
        for seed, model_id in self.model_ids().items():
            if seed not in self.attacked:
                continue
            run = self.attacked[seed].info
            _, test = self.stages["attack"].record.datasets
            figures = figures_of(result.attack.seeds[seed].metrics).items()
            of_model = {
                "model_id": model_id,
                "dataset_name": test.name,
                "dataset_digest": test.digest,
            }
            metrics = [Metric(name, value, run.end_time, 0, **of_model) for name, value in figures]
            client.set_logged_model_tags(model_id, {"experiment": experiment})
            client.log_inputs(run.run_id, models=[LoggedModelInput(model_id)])
            client.log_batch(run.run_id, metrics)

    def _stage_links(self) -> str:
        links = []
        for stage, found in self.stages.items():
            links.append(self._link(_TITLES[stage], found.run))
            if stage == "tune" and self.best_trial is not None:
                links.append(self._link("best trial", self.best_trial))
        return ", ".join(links)

    def _seed_links(self, seed: int) -> str:
        runs = {"fit": self.trained.get(seed), "test figures": self.attacked.get(seed)}
        return ", ".join(self._link(title, run) for title, run in runs.items() if run is not None)

    def _link(self, title: str, run: Run) -> str:
        return f"[{title}]({self.experiment.link(run.info.run_id)})"

    def _prepend(self, run: Run, result_id: str, line: str) -> None:
        """MLflow shows only the first lines of a description until it is unfolded."""
        client = self.experiment.client
        client.set_tag(run.info.run_id, "result_run", result_id)
        note = f"{line}\n\n{run.data.tags.get(NOTE_TAG, '')}"
        if len(note) <= _MAX_NOTE_LENGTH:
            client.set_tag(run.info.run_id, NOTE_TAG, note)


def _best_trial(writer: MlflowWriter, tune: StageRun | None) -> Run | None:
    if tune is None:
        return None
    for trial in tune.record.children:
        if trial.key == tune.record.tags.get("best_trial_record"):
            return _find_run(writer, trial)
    return None
