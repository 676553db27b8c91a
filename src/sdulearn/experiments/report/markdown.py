"""Write a page as Markdown, in which users' text stays text, and as one file of HTML."""

import base64
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from sdulearn.core.atomic import atomic_path
from sdulearn.experiments.files import write_text
from sdulearn.experiments.report.charts import Chart, Pixels, png_bytes
from sdulearn.experiments.report.summaries import Interval, mean_and_sd

NORM_SIGNS = {"l2": "ℓ₂", "linf": "ℓ∞", "l1": "ℓ₁"}
NOT_MEASURED = "–"

_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>|~$\#]              # wherever it stands
    | (?<![^\W_])_ | _(?![^\W_])     # an underscore, unless it joins two words
    | &(?=\#?\w+;)                   # the start of an HTML entity
    """,
    re.VERBOSE,
)

# A line break within a paragraph: the next line is neither empty, nor a list item, nor a table row.
_SOFT_BREAK = re.compile(r"(?<=\S)\n *(?=\S)(?!- |\|)")
_EMPTY_LINES = re.compile(r"\n{3,}")

_HTML_TEMPLATES = Environment(
    loader=PackageLoader("sdulearn.experiments.report"), autoescape=True, undefined=StrictUndefined
)


class Markdown(str):
    """Text that is already Markdown, and is not escaped again."""


def escape(value: object) -> Markdown:
    """Markdown for one line that shows `value` as it is. It must not start a block."""
    if isinstance(value, Markdown):
        return value
    line = " ".join(str(value).split())
    return Markdown(_MARKUP.sub(r"\\\g<0>", line))


def table(
    header: Sequence[str], rows: Iterable[Sequence[str]], *, n_text_columns: int = 1
) -> Markdown:
    """A table whose first columns hold words, and whose others hold numbers."""
    n_number_columns = len(header) - n_text_columns
    alignments = [":--"] * n_text_columns + ["--:"] * n_number_columns
    lines = [_table_row(header), _table_row(alignments)]
    lines += [_table_row(row) for row in rows]
    return Markdown("\n".join(lines))


def percent(shares: Sequence[float]) -> str:
    """The seeds' shares as a percentage: their mean and, if there are several, their sd."""
    if not shares or any(math.isnan(share) for share in shares):
        return NOT_MEASURED
    mean, sd = mean_and_sd(shares)
    if len(shares) == 1:
        return f"{100 * mean:.1f}"
    return f"{100 * mean:.1f} ± {100 * sd:.1f}"


def percent_interval(interval: Interval | None) -> str:
    if interval is None:
        return NOT_MEASURED
    low, high = interval
    if math.isnan(low) or math.isnan(high):
        return NOT_MEASURED
    return f"{100 * low:.1f} to {100 * high:.1f}"


def _table_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(escape(cell) for cell in cells)} |"


def write_page(
    path: Path, *, title: str, package: str, template: str, context: Mapping[str, Any]
) -> None:
    """Write the Markdown file `path`, and beside it the pictures and the HTML file.

    `template` lies in the folder `templates` of `package`. Whatever it prints is escaped, unless
    that is `Markdown`. It shows a chart with `figure(chart, file, description)`, and a block quote
    is the caption of what stands above it.
    """
    charts: dict[str, Chart] = {}

    def figure(chart: Chart, file: str, description: str) -> Markdown:
        charts[file] = chart
        return Markdown(f"![{escape(description)}]({file})")

    templates = Environment(
        loader=PackageLoader(package),
        finalize=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["thousands"] = "{:,}".format
    markdown = _tidy(templates.get_template(template).render(context, figure=figure))

    for file, chart in charts.items():
        with atomic_path(path.with_name(file)) as draft:
            draft.write_bytes(png_bytes(chart.sheet()))
    write_text(path, markdown)
    html = _HTML_TEMPLATES.get_template("page.html.jinja")
    write_text(path.with_suffix(".html"), html.render(title=title, body=_to_html(markdown, charts)))


def _tidy(markdown: str) -> str:
    """Put each paragraph on one line, and one empty line between paragraphs."""
    markdown = _SOFT_BREAK.sub(" ", markdown)
    return _EMPTY_LINES.sub("\n\n", markdown).strip() + "\n"


def _to_html(markdown: str, charts: dict[str, Chart]) -> str:
    parser = MarkdownIt("commonmark", {"html": False}, renderer_cls=_PageRenderer).enable("table")
    return parser.render(markdown, {"charts": charts})


class _PageRenderer(RendererHTML):
    """Puts each table in a box that scrolls, and embeds each chart panel by panel."""

    def table_open(self, *_: Any) -> str:
        return '<div class="table-box" tabindex="0"><table>\n'

    def table_close(self, *_: Any) -> str:
        return "</table></div>\n"

    def heading_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """A section's anchor is its title in lower case, as in GitHub's view of the Markdown."""
        if tokens[idx].tag == "h2":
            title = self.renderInlineAsText(tokens[idx + 1].children, options, env)
            tokens[idx].attrSet("id", title.lower().replace(" ", "-"))
        return self.renderToken(tokens, idx, options, env)

    def blockquote_open(self, *_: Any) -> str:
        return '<div class="caption">\n'

    def blockquote_close(self, *_: Any) -> str:
        return "</div>\n"

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        chart = env["charts"][token.attrs["src"]]
        return _HTML_TEMPLATES.get_template("chart.html.jinja").render(
            description=self.renderInlineAsText(token.children, options, env),
            panels=[_data_url(panel) for panel in chart.panels],
            legend=None if chart.legend is None else _data_url(chart.legend),
        )


def _data_url(pixels: Pixels) -> str:
    return f"data:image/png;base64,{base64.b64encode(png_bytes(pixels)).decode()}"
