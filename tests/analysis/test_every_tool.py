"""Checks that every tool in the catalog's TOOLS must pass."""

import csv
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest

from engine.analysis.data.ordering import is_series
from engine.analysis.tool import available_figures, load_tools, make_figure
from engine.core.cache import are_equal
from engine.core.catalog import ANALYZE_COMMAND, TOOLS
from engine.core.progress import silent
from engine.errors import InputError
from engine.export.spreadsheet import encode_csv
from engine.figures.resolve import resolve_drawing
from engine.pipeline import run
from engine.settings import Settings
from tests.made import KINDS, lettering, made, selecting

pytestmark = pytest.mark.usefixtures("maps_in_process")
for_every_tool = pytest.mark.parametrize("tool", load_tools(), ids=list(TOOLS))


def make_view(analysis, folder):
    np.save(folder / "new.npy", analysis.dataset.pixels)
    return selecting(1, thumbnails=True, scree_log=True, pair=(0, 1), new_source=str(folder / "new.npy"))


def make_csv_tables(tool, analysis, view, result):
    made = (
        output.make(analysis, view, result) for output in tool.tables.values() if output.applies_to(analysis)
    )
    return {table.name: b"".join(encode_csv(table)).decode("utf-8-sig") for table in made}


@pytest.fixture(scope="module", params=KINDS)
def analysis(request):
    return KINDS[request.param]()


def test_no_two_tools_have_the_same_name():
    assert len({tool.name for tool in load_tools()}) == len(TOOLS)


@for_every_tool
def test_a_tool_gives_valid_outputs_or_explains_why_it_cannot(tool, analysis, tmp_path):
    view = make_view(analysis, tmp_path)
    if not tool.applies_to(analysis):
        group = dict(zip(load_tools(), TOOLS.values(), strict=True))[tool]
        assert not tool.figures.keys() & available_figures(analysis, group).keys()
        return
    try:
        result = tool.compute(analysis, view, silent)
    except InputError as refusal:
        assert str(refusal).endswith(".") and tool not in load_tools(ANALYZE_COMMAND)
        return
    for name, figure in tool.figures.items():
        if figure.applies_to(analysis) and not tool.empty_reason(result):
            drawing = pickle.loads(pickle.dumps(resolve_drawing(figure.make(analysis, view, result))))
            assert drawing.name == name and drawing.title and lettering(drawing)
            assert lettering(drawing, (3.4, 2.6), title="")
    for name, text in make_csv_tables(tool, analysis, view, result).items():
        lines = list(csv.reader(text.splitlines()))
        assert re.fullmatch(tool.tables[name].header, text.splitlines()[0])
        assert {len(line) for line in lines} == {len(lines[0])}
    assert tool.report is None or tool.report(analysis, view, result)


@for_every_tool
def test_equal_inputs_give_equal_outputs_so_a_cached_result_is_never_stale(tool, tmp_path):
    before = made((18, 6, 6), k=(3,))
    view = make_view(before, tmp_path)
    if not tool.applies_to(before):
        before = made((18, 4), k=(3,))
    if not tool.applies_to(before):
        before = KINDS["silhouettes"]()
    if not tool.applies_to(before):
        before = run(Settings("example:cells", every=10, k=3))
    kept = tool.compute(before, view, silent)
    changes = [{"k": (2,)}, {"skip": 1}, {"clusters": 5}, {"linkage": "single"}, {"limit": 5}]
    changes += [{"class_edits": {before.file(0): "b"}}]
    if before.has_images:
        changes.append({"method": "2dpca"})
        changes.append({"object_threshold": 0.6} if before.specimens else {"normalize": True})
    later = [(run(replace(before.settings, **change), before), view) for change in changes]
    later += [(before, replace(view, x=2, component=1, columns=(2, 3), train_per_class=2, color_map="gray"))]
    later += [(before, replace(view, selection=selecting(4, current=4).selection))]
    for analysis, shown in later:
        if are_equal(tool.inputs(before, view), tool.inputs(analysis, shown)):
            results = kept, tool.compute(analysis, shown, silent)
            old, new = (make_comparable_outputs(tool, analysis, shown, result) for result in results)
            assert old == new


def make_comparable_outputs(tool, analysis, view, result):
    """Return the tool's tables and figures, except the comparison's table, which holds timings."""
    figures = (
        output.make(analysis, view, result) for output in tool.figures.values() if output.applies_to(analysis)
    )
    tables = make_csv_tables(tool, analysis, view, result) | {"compare": ""}
    return tables, [to_comparable(resolve_drawing(drawing)) for drawing in figures]


def to_comparable(value):
    if isinstance(value, np.ndarray):
        return value.shape, (value.round(9) + 0 if value.dtype.kind == "f" else value).tobytes()
    if isinstance(value, tuple):
        return [to_comparable(item) for item in value]
    return to_comparable(tuple(vars(value).values())) if hasattr(value, "__dataclass_fields__") else value


def test_the_main_figures_match_the_manual(analysis):
    names = {"images", "eigenimages", "ccr", "scree", "scatter", "reconstruction", "histogram", "distances"}
    names |= {"axes", "biplot"} if not analysis.has_images else set()
    if analysis.components_are_images:
        names.add("build_up")
    elif analysis.method.is_always_compared:
        names.add("eigenvectors")
    names |= {"scatter_grid"} if analysis.coordinates.count > 2 else set()
    names |= {"outlines", "mean_shapes"} if analysis.feature_kind.has_outlines else set()
    names |= {"time_course"} if is_series(analysis) else set()
    assert set(available_figures(analysis, ANALYZE_COMMAND)) == names | (
        {"dendrogram"} if analysis.clustering else set()
    )
    with pytest.raises(InputError, match="It has: images"):
        make_figure("nothing", analysis, selecting())
