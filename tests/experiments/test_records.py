import pytest

from sdulearn.core.errors import InputError
from sdulearn.evaluation.metrics import Metrics
from sdulearn.experiments.files import read_json, write_json
from sdulearn.experiments.results import AttackedSeed, AttackResults
from sdulearn.experiments.tracking.descriptions import plain

METRICS = Metrics(clean=0.9, balanced=0.8, constant=0.7, one_class=0, pgd10=0.6)
RESULTS = AttackResults(rows=10, seeds=[AttackedSeed(metrics=METRICS)])


def test_a_record_comes_back_as_it_was_written(tmp_path):
    write_json(tmp_path / "attack.json", RESULTS)
    assert read_json(tmp_path / "attack.json", AttackResults) == RESULTS


@pytest.mark.parametrize("name", ["pgd10", "clean"])
def test_a_renamed_metric_is_an_error(tmp_path, name):
    file = tmp_path / "attack.json"
    write_json(file, RESULTS)
    file.write_text(file.read_text().replace(name, "renamed"))
    with pytest.raises(InputError, match="unknown key renamed"):
        read_json(file, AttackResults)


def test_users_text_stays_text_in_a_description():
    from markdown_it import MarkdownIt
    from markdown_it.common.utils import escapeHtml

    text = "<b>[a](http://127.0.0.1) *b* `c` ![d](e) &amp; | #"
    assert MarkdownIt().renderInline(plain(text)) == escapeHtml(text)
