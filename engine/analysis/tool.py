"""The `Tool` class, which declares a tool's computation, figures, tables and report section."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, TypeVar

from engine.analysis.options import View
from engine.analysis.plotting.coloring import stripe_legend
from engine.analysis.plotting.recipe_summary import recipe_text
from engine.core.cache import CacheKey
from engine.core.catalog import TOOLS
from engine.core.outputs import ColumnBlock, ColumnValues, ReportPart, Table
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.figures.drawing import Drawing
from engine.pipeline.result import Analysis

R = TypeVar("R")
T = TypeVar("T")
AppliesTo = Callable[[Analysis], bool]
MakeOutput = Callable[[Analysis, View, R], T]
TableColumns = Sequence[ColumnValues | ColumnBlock]


def always(_analysis: Analysis) -> bool:
    return True


@dataclass(frozen=True)
class ToolOutput[R, T]:
    """One figure or table that a tool can make."""

    make: MakeOutput[R, T]
    applies_to: AppliesTo
    title: str = ""  # The figure's title. It is empty for a table.
    header: str = ""  # A regular expression that matches the table's header line. It is empty for a figure.


@dataclass(eq=False)
class Tool[R]:
    """A computation, and the outputs that are made from its result.

    `compute` does the slow work once. The outputs must be quick, because the window may ask for them at every
    click.
    """

    compute: Callable[[Analysis, View, Progress], R]
    # A function that returns all the values that `compute` reads. The window keeps the result for as long as
    # these values stay the same.
    inputs: Callable[[Analysis, View], CacheKey]
    # The text that a view shows while the tool computes. If the text is empty, the previous result stays
    # visible.
    waiting_text: str = ""
    # A function that explains why a result is empty. It returns "" if there is something to show.
    empty_reason: Callable[[R], str] = lambda _: ""
    applies_to: AppliesTo = always
    # A function that returns a warning about the result. The warning gives facts that the tool's tables do
    # not show.
    caveat: Callable[[R], str] = lambda _: ""
    # The tool's figures, by file name.
    figures: dict[str, ToolOutput[R, Drawing]] = field(default_factory=dict)
    tables: dict[str, ToolOutput[R, Table]] = field(default_factory=dict)
    # A function that writes the tool's report section. The tool's figures follow that section.
    report: MakeOutput[R, list[ReportPart]] | None = None
    # A function that returns the tool's results as entries for a JSON file. The file is written when the tool
    # is exported as an optional output.
    make_json: MakeOutput[R, dict[str, Any]] | None = None
    # This is true if the result only adds detail to the figures. The tables are then made without the result,
    # and a view can draw while the result is still being computed.
    optional_result: bool = False
    # A function that returns whether the view options explicitly ask for this tool. If they do, the tool's
    # outputs are made even if `applies_to` returns false.
    is_requested: Callable[[View], bool] = lambda _: False
    # This is true if the figures choose their own methods or k, and label them. The recipe line (the summary
    # of the analysis's steps) then leaves out the method.
    names_methods: bool = False
    name: str = field(kw_only=True)  # A unique name. The window uses it as the key of the cached result.

    def figure(
        self, name: str, title: str, applies_to: AppliesTo = always
    ) -> Callable[[MakeOutput[R, Drawing]], MakeOutput[R, Drawing]]:
        """Return a decorator that registers a function as one of the tool's figures.

        The registered function adds the name, the title, the recipe line and a legend to the drawing.
        """

        def declare(draw: MakeOutput[R, Drawing]) -> MakeOutput[R, Drawing]:
            def draw_with_labels(analysis: Analysis, view: View, result: R) -> Drawing:
                drawing = draw(analysis, view, result)
                recipe = recipe_text(analysis, not self.names_methods)
                legend = drawing.legend or stripe_legend(analysis, view, drawing)
                return replace(drawing, legend=legend, name=name, title=drawing.title or title, recipe=recipe)

            self.figures[name] = ToolOutput(draw_with_labels, applies_to, title)
            return draw_with_labels

        return declare

    def table(
        self, name: str, header: str, block_pattern: str = "", applies_to: AppliesTo = always
    ) -> Callable[[MakeOutput[R, TableColumns]], MakeOutput[R, Table]]:
        """Return a decorator that registers a function as one of the tool's tables.

        `header` lists the fixed column titles, separated by commas. `block_pattern` is a regular expression
        for the titles that a ColumnBlock adds after them.
        """

        def declare(make_columns: MakeOutput[R, TableColumns]) -> MakeOutput[R, Table]:
            def make_table(analysis: Analysis, view: View, result: R) -> Table:
                parts = make_columns(analysis, view, result)
                titles = [title for part in parts if isinstance(part, ColumnBlock) for title in part.titles]
                columns = [part.values if isinstance(part, ColumnBlock) else part for part in parts]
                return Table(name, [*header.split(","), *titles], columns)

            self.tables[name] = ToolOutput(make_table, applies_to, header=header + block_pattern)
            return make_table

        return declare

    def json_output(self, write: MakeOutput[R, dict[str, Any]]) -> MakeOutput[R, dict[str, Any]]:
        """Register the decorated function as the tool's `make_json`."""
        self.make_json = write
        return write

    def report_section(self, write: MakeOutput[R, list[ReportPart]]) -> MakeOutput[R, list[ReportPart]]:
        """Register the decorated function as the tool's `report`."""
        self.report = write
        return write


def _compute_nothing(*_: object) -> None:
    return None


def tool_without_computation(applies_to: AppliesTo = always, *, name: str) -> Tool[None]:
    """Return a tool that computes nothing, for outputs that need only the analysis."""
    return Tool(_compute_nothing, lambda *_: (), name=name, applies_to=applies_to)


def computes_nothing(tool: Tool[Any]) -> bool:
    return tool.compute is _compute_nothing


def load_tools(*groups: str) -> list[Tool[Any]]:
    """Import the tools of the given groups in `engine.core.catalog.TOOLS`, or all tools if none is given."""
    names = (name for name, group in TOOLS.items() if group in groups or not groups)
    return [import_module(f"engine.analysis.{name}").TOOL for name in names]


def available_figures(analysis: Analysis, *groups: str) -> dict[str, str]:
    """Return the title of each figure that applies to the analysis, by the figure's name."""
    outputs = (
        item for tool in load_tools(*groups) if tool.applies_to(analysis) for item in tool.figures.items()
    )
    return {name: output.title for name, output in outputs if output.applies_to(analysis)}


def make_figure(name: str, analysis: Analysis, view: View, progress: Progress = silent) -> Drawing:
    """Compute and draw the figure with this name. This function is safe to call from any thread."""
    for tool in load_tools():
        if name in tool.figures and tool.applies_to(analysis) and tool.figures[name].applies_to(analysis):
            return tool.figures[name].make(analysis, view, tool.compute(analysis, view, progress))
    raise InputError(
        f'This analysis has no figure "{name}". It has: {", ".join(available_figures(analysis))}.'
    )
