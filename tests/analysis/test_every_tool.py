"""What must hold for every row of the catalog's TOOLS."""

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
EVERY = pytest.mark.parametrize("tool", load_tools(), ids=list(TOOLS))


def view_for(analysis, folder):
    np.save(folder / "new.npy", analysis.dataset.pixels)
    return selecting(1, thumbnails=True, scree_log=True, pair=(0, 1), new_source=str(folder / "new.npy"))


def tables_of(tool, analysis, view, result):
    made = (one.make(analysis, view, result) for one in tool.tables.values() if one.applies_to(analysis))
    return {table.name: b"".join(encode_csv(table)).decode("utf-8-sig") for table in made}


@pytest.fixture(scope="module", params=KINDS)
def analysis(request):
    return KINDS[request.param]()


def test_no_two_tools_have_the_same_name():
    assert len({tool.name for tool in load_tools()}) == len(TOOLS)


@EVERY
def test_its_outputs_are_sound_or_it_says_why_not(tool, analysis, tmp_path):
    view = view_for(analysis, tmp_path)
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
            drawing = pickle.loads(
                pickle.dumps(resolve_drawing(figure.compute_components(analysis, view, result)))
            )
            assert drawing.name == name and drawing.title and lettering(drawing)
            assert lettering(drawing, (3.4, 2.6), title="")
    for name, text in tables_of(tool, analysis, view, result).items():
        lines = list(csv.reader(text.splitlines()))
        assert re.fullmatch(tool.tables[name].header, text.splitlines()[0])
        assert {len(line) for line in lines} == {len(lines[0])}
    assert tool.report is None or tool.report(analysis, view, result)


@EVERY
def test_a_result_that_the_window_keeps_is_never_stale(tool, tmp_path):
    before = made((18, 6, 6), k=(3,))
    view = view_for(before, tmp_path)
    if not tool.applies_to(before):
        before = made((18, 4), k=(3,))
    if not tool.applies_to(before):
        before = KINDS["silhouettes"]()
    if not tool.applies_to(before):
        before = run(Settings("example:cells", every=10, k=3))
    kept = tool.compute(before, view, silent)
    changes = [{"k": (2,)}, {"skip": 1}, {"clusters": 5}, {"linkage": "single"}, {"limit": 5}]
    changes += [{"class_edits": {before.file(0): "b"}}]
    changes += [
        {"method": "2dpca"},
        {"object_threshold": 0.6} if before.specimens else {"normalize": True},
    ] * before.has_images
    later = [(run(replace(before.settings, **change), before), view) for change in changes]
    later += [(before, replace(view, x=2, component=1, columns=(2, 3), train_per_class=2, color_map="gray"))]
    later += [(before, replace(view, selection=selecting(4, current=4).selection))]
    for analysis, shown in later:
        if are_equal(tool.inputs(before, view), tool.inputs(analysis, shown)):
            results = kept, tool.compute(analysis, shown, silent)
            old, new = (contents(tool, analysis, shown, result) for result in results)
            assert old == new


def contents(tool, analysis, view, result):
    """All but the comparison's table, which holds timings."""
    figures = (one.make(analysis, view, result) for one in tool.figures.values() if one.applies_to(analysis))
    tables = tables_of(tool, analysis, view, result) | {"compare": ""}
    return tables, [plain(resolve_drawing(drawing)) for drawing in figures]


def plain(value):
    if isinstance(value, np.ndarray):
        return value.shape, (value.round(9) + 0 if value.dtype.kind == "f" else value).tobytes()
    if isinstance(value, tuple):
        return [plain(one) for one in value]
    return plain(tuple(vars(value).values())) if hasattr(value, "__dataclass_fields__") else value


def test_the_main_figures_are_those_of_the_manual(analysis):
    names = {"images", "eigenimages", "ccr", "scree", "scatter", "reconstruction", "histogram", "distances"}
    names |= {"axes", "biplot"} if not analysis.has_images else set()
    names |= (
        {"build_up"}
        if analysis.components_are_images
        else {"eigenvectors"}
        if analysis.method.is_always_compared
        else set()
    )
    names |= {"scatter_grid"} if analysis.coordinates.count > 2 else set()
    names |= {"outlines", "mean_shapes"} if analysis.feature_kind.has_outlines else set()
    names |= {"time_course"} if is_series(analysis) else set()
    assert set(available_figures(analysis, ANALYZE_COMMAND)) == names | (
        {"dendrogram"} if analysis.clustering else set()
    )
    with pytest.raises(InputError, match="It has: images"):
        make_figure("nothing", analysis, selecting())
