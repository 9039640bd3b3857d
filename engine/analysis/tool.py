"""What a tool declares: its computation, its figures, its tables and its part of the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Generic, TypeVar

from engine.analysis.options import View
from engine.analysis.plotting.coloring import stripe_legend
from engine.analysis.plotting.recipe_summary import recipe_text
from engine.core.cache import Key
from engine.core.catalog import TOOLS
from engine.core.outputs import Block, Column, ReportPart, Table
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.figures.drawing import Drawing
from engine.pipeline.result import Analysis

R = TypeVar("R")
T = TypeVar("T")
Suits = Callable[[Analysis], bool]
Make = Callable[[Analysis, View, R], T]
Columns = Sequence[Column | Block]


def always(_analysis: Analysis) -> bool:
    return True


@dataclass(frozen=True)
class Output(Generic[R, T]):
    make: Make[R, T]
    suits: Suits
    title: str = ""  # of a figure
    header: str = ""  # of a table: a pattern for its first line


@dataclass(eq=False)
class Tool(Generic[R]):
    """`compute` does the slow part once. The outputs are then quick, and may be asked for at every click."""

    compute: Callable[[Analysis, View, Progress], R]
    # What `compute` reads. The window keeps its result for as long as these stay the same.
    inputs: Callable[[Analysis, View], Key]
    waiting: str = ""  # what a view says meanwhile; without it, the last result stands until the next
    reason: Callable[[R], str] = lambda _: ""  # why a result holds nothing
    suits: Suits = always
    caveat: Callable[[R], str] = lambda _: ""  # what its tables cannot say of themselves
    figures: dict[str, Output[R, Drawing]] = field(default_factory=dict)  # by the names of their files
    tables: dict[str, Output[R, Table]] = field(default_factory=dict)
    report: Make[R, list[ReportPart]] | None = None  # its figures follow these
    findings: Make[R, dict[str, Any]] | None = None  # its keys in the JSON file of its Extra
    # The result only adds to the figures: tables go without it, and a view draws before it has arrived.
    adorns: bool = False
    asked_for: Callable[[View], bool] = lambda _: False  # whether it is written although it does not suit
    names_methods: bool = False  # its figures have methods or a k of their own, and say which
    name: str = field(default="", kw_only=True)  # unique; the window keeps the tool's result under it

    def __post_init__(self) -> None:
        self.name = self.name or self.inputs.__module__

    def figure(
        self, name: str, title: str, suits: Suits = always
    ) -> Callable[[Make[R, Drawing]], Make[R, Drawing]]:
        def declare(draw: Make[R, Drawing]) -> Make[R, Drawing]:
            def named(analysis: Analysis, view: View, result: R) -> Drawing:
                drawing = draw(analysis, view, result)
                recipe = recipe_text(analysis, not self.names_methods)
                legend = drawing.legend or stripe_legend(analysis, view, drawing)
                return replace(drawing, legend=legend, name=name, title=drawing.title or title, recipe=recipe)

            self.figures[name] = Output(named, suits, title)
            return named

        return declare

    def table(
        self, name: str, header: str, more: str = "", suits: Suits = always
    ) -> Callable[[Make[R, Columns]], Make[R, Table]]:
        """`more` is a pattern for the titles that a Block adds to the `header`."""

        def declare(fill: Make[R, Columns]) -> Make[R, Table]:
            def headed(analysis: Analysis, view: View, result: R) -> Table:
                parts = fill(analysis, view, result)
                titles = [title for part in parts if isinstance(part, Block) for title in part.titles]
                columns = [part.values if isinstance(part, Block) else part for part in parts]
                return Table(name, [*header.split(","), *titles], columns)

            self.tables[name] = Output(headed, suits, header=header + more)
            return headed

        return declare

    def stating(self, write: Make[R, dict[str, Any]]) -> Make[R, dict[str, Any]]:
        self.findings = write
        return write

    def reporting(self, write: Make[R, list[ReportPart]]) -> Make[R, list[ReportPart]]:
        self.report = write
        return write


def _nothing(*_: object) -> None:
    return None


def plain_tool(suits: Suits = always, *, name: str) -> Tool[None]:
    """A tool that computes nothing, as its outputs need only the analysis."""
    return Tool(_nothing, lambda *_: (), name=name, suits=suits)


def is_plain(tool: Tool[Any]) -> bool:
    return tool.compute is _nothing


def tools(*groups: str) -> list[Tool[Any]]:
    """Those that these commands or extras write, by `engine.core.catalog.TOOLS`; without any, all."""
    names = (name for name, group in TOOLS.items() if group in groups or not groups)
    return [import_module(f"engine.analysis.{name}").TOOL for name in names]


def figures_for(analysis: Analysis, *groups: str) -> dict[str, str]:
    """The name and title of each figure that suits the analysis."""
    outputs = (item for tool in tools(*groups) if tool.suits(analysis) for item in tool.figures.items())
    return {name: output.title for name, output in outputs if output.suits(analysis)}


def describe(name: str, analysis: Analysis, view: View, progress: Progress = silent) -> Drawing:
    """Any tool's figure, by its name. Any thread may call."""
    for tool in tools():
        if name in tool.figures and tool.suits(analysis) and tool.figures[name].suits(analysis):
            return tool.figures[name].make(analysis, view, tool.compute(analysis, view, progress))
    raise InputError(f'This analysis has no figure "{name}". It has: {", ".join(figures_for(analysis))}.')
