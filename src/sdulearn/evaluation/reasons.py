"""Why an estimate of accuracy is withheld: a code for programs, and sentences for people.

Every front end shows these sentences, so they name no argument and no flag.
"""

from dataclasses import dataclass
from enum import StrEnum, auto


class Reason(StrEnum):
    """The code of a reason. Model files store its value, so a member is never renamed."""

    NOTHING_HELD_OUT = auto()
    TOO_FEW = auto()
    TOO_NEAR = auto()
    TOO_FAR = auto()
    INVERTED = auto()
    NEAR_OR_INVERTED = auto()
    FAR_OR_INVERTED = auto()
    UNTYPICAL = auto()
    MANY_CLASSES = auto()
    UNEXPLAINED = auto()
    PREFERS_MORE_CLASSES = auto()
    TRAINED_ON = auto()
    # These three are given only for more than two classes.
    TOO_FEW_FOR_MANY_CLASSES = auto()
    NOT_RANDOM = auto()
    TOO_MANY_MISSES = auto()

    def explain(self, **figures: object) -> "Withheld":
        """This reason with its sentences. Those about too few pairs take `pairs` and `count`."""
        return Withheld(self, _SENTENCES[self].format(**figures))


@dataclass(frozen=True)
class Withheld:
    """A reason, with whole sentences that name its cause and its cure."""

    reason: Reason
    sentences: str


def suggests_more_classes(reason: str | None) -> bool:
    """Whether more than two classes would explain a `Reason`, or a model's `withheld_code_`."""
    return reason in (Reason.TOO_NEAR, Reason.MANY_CLASSES, Reason.UNEXPLAINED)


_CURE = (
    "To get an estimate, answer 100 random pairs, and mark as chosen every pair that was not "
    "drawn at random."
)
_TOO_FEW = (
    "There are too few {pairs} that were drawn at random and could be held out: only {count}."
)
_SENTENCES = {
    Reason.NOTHING_HELD_OUT: (
        "Too few random pairs of each kind could be held out. Answer 100 random pairs, among rows "
        "that are in no pair yet."
    ),
    Reason.TOO_FEW: (
        f"{_TOO_FEW} Answer 100 random pairs, or as many as it takes to get 30 of each kind."
    ),
    Reason.TOO_NEAR: (
        "Paired rows are more alike than random pairs from two classes would be. Either the pairs "
        "were picked for it, as neighbours, matches or blocks are, or there are more than two "
        f"classes. {_CURE}"
    ),
    Reason.TOO_FAR: f"Paired rows lie further apart than random pairs would. {_CURE}",
    Reason.INVERTED: (
        'The rows of "similar" pairs lie further apart than those of "dissimilar" pairs, so the '
        "answers look inverted, as when 0 stands for similar. Check which answer means similar."
    ),
    Reason.NEAR_OR_INVERTED: (
        'The rows of "dissimilar" pairs lie closer together than random rows do. Check which '
        f"answer means similar. If that is right, the pairs were picked for being alike. {_CURE}"
    ),
    Reason.FAR_OR_INVERTED: (
        'The rows of "similar" pairs lie further apart than random rows do. Check which answer '
        f"means similar. If that is right, the pairs were picked for being unlike. {_CURE}"
    ),
    Reason.UNTYPICAL: f"The paired rows are not typical of the rows that are in no pair. {_CURE}",
    Reason.MANY_CLASSES: (
        "Too many pairs that the model puts in one class are called dissimilar, so there seem to "
        "be more than two classes, which one binary model cannot describe. Ask a question that "
        "splits the rows in two, and answer 100 random pairs."
    ),
    Reason.UNEXPLAINED: (
        "Most pairs are dissimilar, and the model finds no two classes in them. Check which answer "
        "means similar, and that there are only two classes. Then answer 100 random pairs."
    ),
    Reason.PREFERS_MORE_CLASSES: (
        "There seem to be more than two classes, which one binary model cannot describe. Give "
        "their number, or have them counted."
    ),
    Reason.TRAINED_ON: (
        "The model was fitted on many of these pairs, which would flatter it. Use pairs that it "
        "has not seen, or the estimate of the fit."
    ),
    Reason.TOO_FEW_FOR_MANY_CLASSES: (
        f"{_TOO_FEW} Answer random pairs until there are 30 of each kind."
    ),
    Reason.NOT_RANDOM: (
        "Paired rows are more alike, or less, than random pairs would be. With more than two "
        "classes, the pairs must not even be selected by their answer. Mark as chosen every pair "
        "that was not drawn at random, and answer random ones."
    ),
    Reason.TOO_MANY_MISSES: (
        "The model and the answers disagree too often to tell its mistakes from theirs. Judge it "
        "by the precision and recall of its pairs, or by a few known labels."
    ),
}
