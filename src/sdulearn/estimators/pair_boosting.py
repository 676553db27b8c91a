"""PairBoostingClassifier: the likelihood of PairClassifier, on boosted trees."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from sdulearn.backend.training_data import TrainingData
from sdulearn.errors import PriorConflictWarning, setting, warn_data
from sdulearn.estimation.reasons import Reason
from sdulearn.estimation.sampling import are_clearly_neighbours
from sdulearn.estimators import pair_checks
from sdulearn.estimators.pair_estimates import UNKNOWN, PairEstimates
from sdulearn.estimators.trees import TreeClassifier
from sdulearn.objectives.likelihoods import PairLikelihood
from sdulearn.objectives.neighbours import NeighbourLikelihood
from sdulearn.solvers.nystrom.class_count import count_classes
from sdulearn.solvers.nystrom.context import FitContext
from sdulearn.solvers.nystrom.many_assessment import (
    ManyAssessment,
    assess_many,
    pair_precision_and_recall,
)
from sdulearn.solvers.nystrom.pair_model import for_classes
from sdulearn.solvers.trees.assessment import assess_trees, class_shares
from sdulearn.solvers.trees.forest import Forest
from sdulearn.solvers.trees.pilot import on_ranks
from sdulearn.solvers.trees.search import TreeFit, sample_of
from sdulearn.supervision.labels import (
    Labels,
    labels_confirm,
    order_by_size,
    warn_if_pairs_contradict,
)
from sdulearn.supervision.pairs import Positions, Supervision


class PairBoostingClassifier(PairEstimates, TreeClassifier):
    """Gradient-boosted trees, fitted by the likelihood of the pairs' answers. It needs no settings.

    The likelihood is that of `PairClassifier`, with its wrong answers, votes and known labels.
    Trees do not mind scales, skew or useless columns, and suit large tables. They have no gradient
    and no certificate, and run on the CPU. They need LightGBM: install the extra `trees`.

    Parameters
    ----------
    n_classes : int or "auto"
        "auto" counts them as `PairClassifier` does, with kernels on the features' ranks.
    max_leaf_nodes : int, optional
        The most leaves of a tree. By default it is chosen on held-out pairs.
    learning_rate : float
        A lower one takes more trees, and may be a little more accurate.
    max_iter : int
        The most rounds. It stops earlier when held-out pairs no longer gain.
    prior : float, optional
        Share of `classes_[1]`. It only says whether that class is the larger one of two.
    random_state : int or NumPy generator, optional
    verbose : bool
        Show progress.

    Attributes
    ----------
    n_classes_, classes_, named_classes_, class_shares_, prior_
        As in `PairClassifier`.
    accuracy_, accuracy_interval_, withheld_reason_, recall_, precision_, noise_rates_
        As in `PairClassifier`, and estimated by the same code.
    pair_precision_, pair_recall_, label_accuracy_, pair_faults_
        As in `PairClassifier`.
    max_leaf_nodes_, n_iter_ : int, int
        The most leaves of a tree, and the number of rounds on the likelihood.
    """

    class_shares_: NDArray[np.float64]

    def _fit(
        self, data: TrainingData, supervision: Supervision, labels: Labels, rng: np.random.Generator
    ) -> Forest:
        warn_if_pairs_contradict(labels, supervision, data.X.shape[0])
        pair_checks.check_both_kinds(supervision)
        are_neighbours = are_clearly_neighbours(data.X, supervision)
        if are_neighbours:
            warn_data(
                "The pairs are of near neighbours, from which trees learn little. Use "
                f"{setting('method', 'pair')}, which follows clusters, or add random pairs."
            )

        def make_likelihood(
            rows: Positions, sample: Supervision, device: torch.device
        ) -> PairLikelihood:
            return (NeighbourLikelihood if are_neighbours else PairLikelihood).of(sample, device)

        two_classes = replace(
            self._make_context(data, supervision, rng, make_likelihood=make_likelihood),
            labels=labels,
            needs_restarts=are_neighbours or supervision.is_chosen is not None,
        )
        self.n_classes_ = self._count_classes(two_classes)
        fit = self._boost(for_classes(two_classes, self.n_classes_))
        self.classes_ = fit.context.labels.classes
        self.named_classes_ = self.classes_[np.unique(fit.context.labels.codes)]

        assess = self._assess_two_classes if self.n_classes_ == 2 else self._assess_many_classes
        order = assess(fit)
        self.class_shares_ = self.class_shares_[order]
        self.recall_ = self.recall_[order]
        self.precision_ = self.precision_[order]
        self.prior_ = float(self.class_shares_[1])
        self._check_against_held_out(fit)
        return fit.forest.reordered(order)

    def _count_classes(self, two_classes: FitContext) -> int:
        """The number that is asked for, or else the one that held-out pairs show."""
        supervision = two_classes.supervision
        labels = two_classes.labels
        if not isinstance(self.n_classes, str):
            pair_checks.check_enough_pairs(supervision, labels, self.n_classes)
            return int(self.n_classes)
        has_folds = two_classes.folds is not None
        allowed = pair_checks.countable_classes(supervision, labels, has_folds=has_folds)
        ranked = on_ranks(sample_of(two_classes))
        n_classes = count_classes(partial(for_classes, ranked), None, allowed)
        pair_checks.warn_if_count_is_doubtful(ranked.supervision, n_classes, allowed)
        return n_classes

    def _assess_two_classes(self, fit: TreeFit) -> list[int]:
        """Set the estimates for the forest's classes, and return the order that names them."""
        assessment = assess_trees(fit)
        self._record_assessment(assessment)
        estimate = assessment.estimate
        self.class_shares_, _ = class_shares(fit, estimate.similar_share if estimate else None)
        if fit.validation is not None:  # Otherwise `_make_context` has warned.
            pair_checks.warn_of_assessment(assessment, self.class_shares_[1])
        return [0, 1] if self._is_named_rightly(fit) else [1, 0]

    def _is_named_rightly(self, fit: TreeFit) -> bool:
        """Whether the forest's class 1 is `classes_[1]`: by the labels, or else by its size."""
        labels = fit.context.labels
        share = self.class_shares_[1]
        is_right_size = (share >= 0.5) == (self.prior is None or self.prior >= 0.5)
        if len(labels.rows) == 0:
            n_rows = len(fit.context.supervision.rows)
            pair_checks.warn_if_naming_is_arbitrary(share, prior=self.prior, n_rows=n_rows)
            return is_right_size
        is_confirmed = labels_confirm(labels, fit.forest.scores(fit.context.data.X[labels.rows]))
        if is_confirmed != is_right_size and self.prior not in (None, 0.5):
            warn_data(
                f"{setting('prior', self.prior)} is the share of {labels.classes.tolist()[1]!r}, "
                "but the known labels say that it is the other class's. The labels were followed.",
                PriorConflictWarning,
            )
        return is_confirmed

    def _assess_many_classes(self, fit: TreeFit) -> list[int]:
        """The same for more than two classes."""
        assessment = ManyAssessment(withheld_reason=Reason.NOTHING_HELD_OUT.explain())
        if fit.validation is not None:
            solution = fit.validation.solution
            assessment = assess_many(fit.context, solution, score_final=fit.forest.scores)
        self._record_many_assessment(assessment, has_folds=fit.validation is not None)

        self.class_shares_, predicted_shares = class_shares(fit)
        order = order_by_size(self.class_shares_, fit.context.labels)
        pair_checks.warn_of_empty_classes(self.classes_, predicted_shares[order])
        return order.tolist()

    def _check_against_held_out(self, fit: TreeFit) -> None:
        """Set the figures that need no assumption, and warn of labels that they belie."""
        self.pair_precision_, self.pair_recall_ = UNKNOWN
        self.label_accuracy_ = math.nan
        if fit.validation is None:
            return
        solution = fit.validation.solution
        self.pair_precision_, self.pair_recall_ = pair_precision_and_recall(fit.context, solution)
        self._check_against_labels(fit.context, solution)
