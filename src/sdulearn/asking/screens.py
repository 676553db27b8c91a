"""A question as it is put: an item beside a few members of a group, or of its likeliest groups."""

from dataclasses import dataclass, replace

import numpy as np

from sdulearn.asking.asked import Answer, AskedPairs, Question
from sdulearn.asking.groups import Group, Groups, Names
from sdulearn.core.errors import InputError
from sdulearn.tables.pair_columns import Origin

_N_MEMBERS = 3
# Where one group would often be refused, a glance at three saves further questions.
_MAX_BELIEF_TO_PICK = 0.8
_N_OPTIONS = 3
_N_MEMBERS_TO_PICK_BY = 2


@dataclass(frozen=True)
class Option:
    question: Question
    members: list[int]
    """The question's own row `b`, and then others of its group."""
    title: str = ""


@dataclass(frozen=True)
class Screen:
    """It is made once, so that nothing on it changes while someone looks."""

    options: list[Option]
    """The first is the question that was due."""

    @property
    def question(self) -> Question:
        return self.options[0].question

    def answers(self, answer: Answer, picked: int) -> dict[Question, Answer]:
        """ "Different" refuses every option. A pick refuses none, since two may be one class."""
        if picked not in range(len(self.options)):
            raise InputError("There is no such group on the screen.")
        options = self.options if answer == "different" else [self.options[picked]]
        return {option.question: answer for option in options}

    def described(self, answer: Answer, picked: int) -> str:
        titles = [option.title for option in self.options]
        if answer == "not sure" or not titles[0]:
            return f"“{answer}”"
        return f"it is {titles[picked]}" if answer == "same" else f"it is not {' or '.join(titles)}"


def screen_for(
    question: Question, asked: AskedPairs, groups: Groups | None, names: Names, *, may_pick: bool
) -> Screen:
    group = None if groups is None else _group_in_question(question, groups)
    if groups is None or group is None:
        return Screen([Option(question, [question.b])])
    options = [_option(question, group, names)]
    likeliest = groups.likeliest(question.a)
    is_in_doubt = any(one is group and belief < _MAX_BELIEF_TO_PICK for one, belief in likeliest)
    is_open = question.origin is Origin.CHOSEN and question.a not in groups.of_member
    if not (may_pick and is_open and is_in_doubt):
        return Screen(options)

    partners = asked.pairs[(asked.pairs == question.a).any(axis=1)]
    for other, _ in likeliest:
        if other is not group and not np.isin(other.members, partners).any():
            options.append(_option(Question(question.a, other.members[0]), other, names))
        if len(options) == _N_OPTIONS:
            break
    return Screen([replace(one, members=one.members[:_N_MEMBERS_TO_PICK_BY]) for one in options])


def _group_in_question(question: Question, groups: Groups) -> Group | None:
    """The group that the row `b` stands for, if it stands for one."""
    if question.origin in (Origin.RANDOM, Origin.MEMBER_CHECK):
        return None
    if question.origin is Origin.CHECK and question.b not in groups.of_member:
        return next((group for group, _ in groups.likeliest(question.b)), None)
    return groups.of_member.get(question.b)


def _option(question: Question, group: Group, names: Names) -> Option:
    """A second question about a row shows it other members."""
    others = [row for row in group.members[: 2 * _N_MEMBERS] if row not in question.rows]
    others = np.roll(others, question.b).tolist()
    return Option(question, [question.b, *others[: _N_MEMBERS - 1]], group.title(names))
