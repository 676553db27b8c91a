"""What MLflow's pages say of the experiment and of each kind of run, in Markdown."""

import re
from collections.abc import Iterable

from sdulearn.experiments.tracking.runs import dvc_experiment

METRICS = """\
Accuracies are shares of the test rows, as means over the seeds. `…_sd` is the spread of the seeds.

- `clean`: accuracy. `balanced`: its mean over the classes. `constant`: that of always \
answering the largest class.
- `worst`: the rows that survive every attack. `certified`: those that are proven to.
- `eps_worst`, `eps_cert`: the same against the attacks' budget, which is the step in thousandths.
"""

EXPERIMENT = f"""\
Classifiers learned from similar pairs, dissimilar pairs and unlabeled rows, by sdulearn.

To compare methods and DVC experiments, filter by `params.stage = 'result'`, as the link that \
`sdulearn ui` prints does. Each result links to the runs that made it.

{METRICS}\
- `fit_s`: the seconds of one fit, with any tuning that it does itself. `total_s` adds the search.
"""

STAGES = {
    "fetch": "Reads the data set's rows and their classes.",
    "encode": "Embeds the data set's texts and pictures with a pretrained model.",
    "pairs": "Holds out the test set, scales the rows, and draws each seed's pairs.",
    "tune": "Searches the method's settings with Optuna, on held-out pairs and with no labels. "
    "Each trial is a run below this one.",
    "train": "Fits the chosen settings on each seed's pairs. Each seed is a run below this one, "
    "with its model and its learning curve.",
    "attack": f"Measures each seed's model on the test set.\n\n{METRICS}",
    "ablate": "Changes one thing at a time, with the rest at the chosen settings. These are other "
    "models than the method's result. Under Model metrics, each thing has its own curves. The step "
    "of `ratio` is the percentage of the rows that are in pairs, and other steps count the values.",
    "replay": "Asks questions about training rows, which the true labels answer, and tests `pair` "
    "as the answers grow. Under Model metrics, `chosen/…` and `random/…` are the curves of the two "
    "kinds of question, and their step is the number of answers. `labels/…` has as many true "
    "labels, `kmeans/…` has no answers, and `constant` always answers the largest class. All are "
    "means over the seeds.",
    "experiment": "One of the paper's two experiments on digits.",
    "report": "Writes the report. Open report.html among the artifacts.",
}

OF_EMBEDDINGS = (
    "Its texts or pictures are embedded by a pretrained model. Attacks and radii hold for the "
    "embedding alone, and prove nothing about edits to a text or a picture."
)
ONE_CLASS = (
    "**It answers one class** with some seed. No attack flips that, so `worst` and `certified` "
    "show no robustness."
)
STUDY_TITLE = "Optuna study: "
TRIAL = "One trial of the search. `score` is what it maximises, estimated from held-out pairs."
TRAINED_SEED = "The model of one seed's pairs. `loss` is its objective on fixed rows, by step."
ATTACKED_SEED = "The figures of one seed's model on the test set."
ABLATION_POINT = "One point of an ablation, as a mean over its seeds."


def model_name(method: str, dataset: str, seed: int) -> str:
    """With the DVC experiment's name, if there is one, less what MLflow allows in no name."""
    name = f"{method}-on-{dataset}-seed-{seed}"
    experiment = dvc_experiment()
    if experiment is None:
        return name
    return name + "-" + re.sub(r"[/:.%\"']", "-", experiment)


def in_words(items: Iterable[object]) -> str:
    """One or more things, as "a, b and c"."""
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def plain(value: object) -> str:
    """A user's text, escaped so that Markdown shows it as it is."""
    one_line = " ".join(str(value).split())
    return re.sub(r"[\\`*_\[\]<>&|!#~]", lambda match: f"&#{ord(match[0])};", one_line)
