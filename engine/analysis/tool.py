"""What a tool declares: its computation, its figures, its tables and its part of the report."""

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
    make: MakeOutput[R, T]
    applies_to: AppliesTo
    title: str = ""  # of a figure
    header: str = ""  # of a table: a pattern for its first line


@dataclass(eq=False)
class Tool[R]:
    """`compute` does the slow part once. The outputs are then quick, and may be asked for at every click."""

    compute: Callable[[Analysis, View, Progress], R]
    # What `compute` reads. The window keeps its result for as long as these stay the same.
    inputs: Callable[[Analysis, View], CacheKey]
    waiting_text: str = ""  # what a view says meanwhile; without it, the last result stands until the next
    empty_reason: Callable[[R], str] = lambda _: ""  # why a result holds nothing
    applies_to: AppliesTo = always
    caveat: Callable[[R], str] = lambda _: ""  # what its tables cannot say of themselves
    figures: dict[str, ToolOutput[R, Drawing]] = field(default_factory=dict)  # by the names of their files
    tables: dict[str, ToolOutput[R, Table]] = field(default_factory=dict)
    report: MakeOutput[R, list[ReportPart]] | None = None  # its figures follow these
    make_json: MakeOutput[R, dict[str, Any]] | None = None  # its keys in the JSON file of its Extra
    # The result only adds to the figures: tables go without it, and a view draws before it has arrived.
    optional_result: bool = False
    is_requested: Callable[[View], bool] = lambda _: False  # whether it is written although it does not suit
    names_methods: bool = False  # its figures have methods or a k of their own, and say which
    name: str = field(default="", kw_only=True)  # unique; the window keeps the tool's result under it

    def __post_init__(self) -> None:
        self.name = self.name or self.inputs.__module__

    def figure(
        self, name: str, title: str, suits: AppliesTo = always
    ) -> Callable[[MakeOutput[R, Drawing]], MakeOutput[R, Drawing]]:
        def declare(draw: MakeOutput[R, Drawing]) -> MakeOutput[R, Drawing]:
            def named(analysis: Analysis, view: View, result: R) -> Drawing:
                drawing = draw(analysis, view, result)
                recipe = recipe_text(analysis, not self.names_methods)
                legend = drawing.legend or stripe_legend(analysis, view, drawing)
                return replace(drawing, legend=legend, name=name, title=drawing.title or title, recipe=recipe)

            self.figures[name] = ToolOutput(named, suits, title)
            return named

        return declare

    def table(
        self, name: str, header: str, more: str = "", suits: AppliesTo = always
    ) -> Callable[[MakeOutput[R, TableColumns]], MakeOutput[R, Table]]:
        """`more` is a pattern for the titles that a Block adds to the `header`."""

        def declare(fill: MakeOutput[R, TableColumns]) -> MakeOutput[R, Table]:
            def headed(analysis: Analysis, view: View, result: R) -> Table:
                parts = fill(analysis, view, result)
                titles = [title for part in parts if isinstance(part, ColumnBlock) for title in part.titles]
                columns = [part.values if isinstance(part, ColumnBlock) else part for part in parts]
                return Table(name, [*header.split(","), *titles], columns)

            self.tables[name] = ToolOutput(headed, suits, header=header + more)
            return headed

        return declare

    def json_output(self, write: MakeOutput[R, dict[str, Any]]) -> MakeOutput[R, dict[str, Any]]:
        self.make_json = write
        return write

    def report_section(self, write: MakeOutput[R, list[ReportPart]]) -> MakeOutput[R, list[ReportPart]]:
        self.report = write
        return write


def _compute_nothing(*_: object) -> None:
    return None


def tool_without_computation(suits: AppliesTo = always, *, name: str) -> Tool[None]:
    """A tool that computes nothing, as its outputs need only the analysis."""
    return Tool(_compute_nothing, lambda *_: (), name=name, applies_to=suits)


def computes_nothing(tool: Tool[Any]) -> bool:
    return tool.compute is _compute_nothing


def load_tools(*groups: str) -> list[Tool[Any]]:
    """Those that these commands or extras write, by `engine.core.catalog.TOOLS`; without any, all."""
    names = (name for name, group in TOOLS.items() if group in groups or not groups)
    return [import_module(f"engine.analysis.{name}").TOOL for name in names]


def available_figures(analysis: Analysis, *groups: str) -> dict[str, str]:
    """The name and title of each figure that suits the analysis."""
    outputs = (
        item for tool in load_tools(*groups) if tool.applies_to(analysis) for item in tool.figures.items()
    )
    return {name: output.title for name, output in outputs if output.applies_to(analysis)}


def make_figure(name: str, analysis: Analysis, view: View, progress: Progress = silent) -> Drawing:
    """Any tool's figure, by its name. Any thread may call."""
    for tool in load_tools():
        if name in tool.figures and tool.applies_to(analysis) and tool.figures[name].applies_to(analysis):
            return tool.figures[name].make(analysis, view, tool.compute(analysis, view, progress))
    raise InputError(
        f'This analysis has no figure "{name}". It has: {", ".join(available_figures(analysis))}.'
    )
