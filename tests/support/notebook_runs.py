import json

from matplotlib import pyplot

from project import REPOSITORY


def pictures_of(name):
    """Run a notebook, and count the pictures that it draws. A kernel would take long to start."""
    pyplot.switch_backend("agg")
    pyplot.close("all")
    cells = json.loads((REPOSITORY / "notebooks" / name).read_text(encoding="utf-8"))["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    exec("\n".join(code), {})
    figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
    pyplot.close("all")
    for figure in figures:
        figure.draw_without_rendering()
    return len(figures)
