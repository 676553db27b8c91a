"""Measure a frozen model: which questions to ask, and what their answers say.

It keeps no answer, so a page, a sheet and `fit` can each take up what the pairs files hold.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pandas as pd

from sdulearn.asking.asked import UNANSWERED, AskedPairs, Question
from sdulearn.asking.hardness import missed_errors
from sdulearn.asking.members import Members, Predictions
from sdulearn.core.copies import find_originals
from sdulearn.core.errors import InputError
from sdulearn.core.types import Floats, Matrix
from sdulearn.evaluation.measurement import Measurement, Posterior
from sdulearn.tables.pair_columns import Origin

# Fewer rows say next to nothing, of a model or of one of its groups.
_MIN_ROWS = 10

# A row is asked about until one answer leads by this much, or it has so many.
_LEAD = 2
_MAX_ANSWERS_PER_ROW = 5
# With a larger share of the rows unjudged, the answers were about another model.
_MAX_UNJUDGED_SHARE = 0.3


@dataclass(frozen=True, kw_only=True)
class Findings:
    measurement: Measurement
    precision: Floats
    """(n_groups,): the share of each group's rows that are right, or NaN if few were checked."""
    twins: list[tuple[int, int]]
    """Pairs of groups that the answers call one class."""


class Checker:
    """`taught` are the pairs that the model was fitted on, and `labelled` its other known rows."""

    def __init__(
        self,
        X: Matrix,
        class_scores: Floats,
        taught: AskedPairs,
        *,
        labelled: Sequence[int] = (),
        rng: np.random.Generator,
    ) -> None:
        self._X = X
        self.predictions = Predictions(class_scores)
        self._taught = taught.teaching
        originals = find_originals(X, np.arange(X.shape[0]))
        seen = np.append(self._taught.pairs, labelled).astype(np.int64)
        self._is_seen = np.isin(originals, originals[seen])
        shuffled = pd.unique(rng.permutation(originals))
        self._free_rows = shuffled[~self._is_seen[shuffled]]
        self._seen_rows = shuffled[self._is_seen[shuffled]]

    @property
    def n_free_rows(self) -> int:
        """Those that can be checked."""
        return len(self._free_rows)

    @cached_property
    def _missed_errors(self) -> float:
        groups = self.predictions.groups
        return missed_errors(self._X, groups, taught=self._seen_rows, free=self._free_rows)

    def require_rows(self) -> None:
        if self.n_free_rows < _MIN_ROWS:
            raise InputError(
                f"Only {self.n_free_rows} row(s) are in none of the model's pairs, and a check "
                f"needs {_MIN_ROWS} such rows. Add new rows to the table."
            )

    def questions(self, asked: AskedPairs, n: int, n_rows: int | None = None) -> list[Question]:
        """Up to `n` more, about no more than `n_rows` in all. `asked` has the earlier ones."""
        checks = asked[asked.is_check]
        # A pair that nobody was sure of taught nothing, and yet is not asked again.
        unsure = asked[~asked.is_check & (asked.answers == "not sure")]
        members = Members(self.predictions, self._taught + unsure + checks)
        answers = self._answers_by_row(checks, members)
        started = [row for row in answers if not self._is_seen[row]]
        new_rows = (row for row in self._free_rows.tolist() if row not in answers)

        firsts = members.comparisons(self._X)
        seconds: list[Question] = []
        anchors: dict[int, list[int]] = {}
        for row in islice(chain(started, new_rows), n_rows):
            if len(firsts) + len(seconds) >= n:
                break
            if (group := int(self.predictions.groups[row])) not in anchors:
                anchors[group] = members.anchors(group)
                firsts += members.confirmations(group)
            about_row = self._about(row, answers.get(row, []), anchors[group], asked)
            firsts += about_row[:1]
            seconds += about_row[1:]
        return list({question.rows: question for question in firsts + seconds}.values())[:n]

    def n_rows_begun(self, asked: AskedPairs) -> int:
        rows = asked.pairs[asked.origins == Origin.CHECK, 0]
        return len(np.unique(rows[~self._is_seen[rows]]))

    def findings(self, asked: AskedPairs) -> Findings | None:
        """None if too few rows have answers that hold for this model."""
        checks = asked[asked.is_check & (asked.answers != UNANSWERED)]
        members = Members(self.predictions, self._taught + checks)
        counts = {
            row: Counter(words) for row, words in self._answers_by_row(checks, members).items()
        }
        judged = [row for row, count in counts.items() if count["same"] or count["different"]]
        if len(judged) < max(_MIN_ROWS, (1 - _MAX_UNJUDGED_SHARE) * len(counts)):
            return None

        n_yes, n_no = np.array(
            [(counts[row]["same"], counts[row]["different"]) for row in judged]
        ).T
        posterior = Posterior(n_yes, n_no)
        accuracy, interval = posterior.accuracy(
            unjudged_share=1 - len(judged) / len(counts), missed_errors=self._missed_errors
        )
        shares, groups = self.predictions.shares, self.predictions.groups[judged]
        n_checked = np.bincount(groups, minlength=len(shares))
        n_right = np.bincount(groups, posterior.chances_of_right, minlength=len(shares))
        return Findings(
            measurement=Measurement(
                accuracy=float(accuracy),
                interval=(float(interval[0]), float(interval[1])),
                noise_rates=posterior.noise_rates,
                n_rows=len(counts),
                n_groups=len(shares),
                constant=float(shares.max()),
            ),
            precision=np.where(n_checked >= _MIN_ROWS, n_right / n_checked.clip(min=1), np.nan),
            twins=members.twins(self._X),
        )

    def _answers_by_row(self, checks: AskedPairs, members: Members) -> dict[int, list[str]]:
        """Every row that was drawn, with those of its answers that say something of this model."""
        checks = checks[checks.origins == Origin.CHECK]
        answers: dict[int, list[str]] = defaultdict(list)
        for (row, member), word in zip(checks.pairs.tolist(), checks.answers, strict=True):
            group = self.predictions.groups[row]
            holds = not self._is_seen[row] and members.may_stand_for(member, group)
            answers[row] += [str(word)] if holds else []
        return dict(answers)

    def _about(
        self, row: int, answers: list[str], anchors: list[int], asked: AskedPairs
    ) -> list[Question]:
        """As many more questions as could settle the row, each with another member."""
        lead = abs(answers.count("same") - answers.count("different"))
        wanted = min(_LEAD - lead - answers.count(UNANSWERED), _MAX_ANSWERS_PER_ROW - len(answers))
        if wanted <= 0:
            return []
        in_turn = [anchor for anchor in np.roll(anchors, row).tolist() if anchor != row]
        return asked.unasked(Question(row, anchor, Origin.CHECK) for anchor in in_turn)[:wanted]
