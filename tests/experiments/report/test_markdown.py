import html

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sdulearn.experiments.report.markdown import escape, table

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@settings(max_examples=60)
@given(st.text("\\`*_[]()<>|~$#&;!:/ a1\n", min_size=1).filter(str.strip))
@example("<b>&lt;</b> &#60; ![a](b) _a_ __a__ a\\|b <http://a>")
def test_any_text_comes_out_of_a_table_as_it_went_in(text):
    shown = html.escape(" ".join(text.split()), quote=False)
    assert f">{shown}</td>" in PARSER.render(table(["name"], [[text]]))


def test_ordinary_names_stay_easy_to_read():
    assert escape("C&W with n_components") == "C&W with n_components"
