"""The Study panel: from a folder of conditions to a test, a figure and a table."""

import html
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from napari.components import ViewerModel
from napari.utils.history import get_save_history
from qtpy.QtWidgets import QFileDialog

from ...analysis.columns import heading, measurements
from ...analysis.compare import DEFAULT_COLUMN, Observations, describe
from ...batch.findings import Findings
from ...core.progress import Progress
from ...io.tables import save_table
from ...pictures.comparison import draw_comparison
from ...pictures.figures import FORMATS
from ...samples.study import CHANNEL, write_study
from ..qt.charts import FONT_SIZE, Chart
from ..qt.jobs import Runner
from ..qt.table import Table
from ..qt.widgets import Box, Fold, Form, Message, NarrowComboBox, row
from .base import Panel
from .study_form import StudyForm
from .study_run import StudyRun
from .study_view import StudyView

_HEADLINE = (
    "file",
    "scene",
    "frame",
    "label",
    DEFAULT_COLUMN,
    "flow_share",
    "mean_angle",
    "mean_azimuth",
)
_PAIR_HEADLINE = ("condition_a", "condition_b", "difference", "p_holm", "ci_low", "ci_high")
_MOST_LINES = 3
_MOST_TOOLTIP_LINES = 30


@dataclass(frozen=True, eq=False)
class ComparisonPlot:
    """One column of a study, compared."""

    findings: Findings
    observations: Observations

    def draw(self, figure: Figure, ink: str, progress: Progress) -> None:
        roses = self.findings.roses
        draw_comparison(figure, self.observations, roses, ink=ink, font_size=FONT_SIZE)


class StudyPanel(Panel):
    """Measures a folder of conditions as the commands do, and compares them."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._run: StudyRun | None = None
        self._findings: Findings | None = None
        #: The table of `compare` that is on show.
        self.tests: pd.DataFrame | None = None
        self._make_controls()
        self._inputs = Fold("Images and settings", self.form)
        self._inputs.expand(animate=False)
        self._results = Box(
            Form(self.column, self.per),
            self.comparing,
            self.verdict,
            self._pairs_box,
            row(self.table_button, self.test_button),
            row(self.figure_button, self.report_button),
            self.chart,
        )
        self.lay_out(
            self._inputs,
            row(self.run_button, self.sample_button),
            self.runner,
            self.problems,
            self.table,
            self.view.runner,
            self._results,
        )

        self.runner.worker.progressed.connect(self._take_rows_now_and_then)
        self.runner.worker.stopped.connect(self._on_stopped)
        for signal in (self.table.row_selected, self.table.row_clicked):
            signal.connect(self._on_row)
        for box in (self.column, self.per):
            box.changed.connect(self._compare)
        self._results.hide()

    def _make_controls(self) -> None:
        self.form, self.view, self.table = StudyForm(), StudyView(self.viewer), Table()
        self.run_button = self.button(
            "Run", self.run, "Measure every image. Those that are done are not measured again."
        )
        self.sample_button = self.button(
            "Sample study…", self.write_sample, "Write two conditions of cells to a folder."
        )
        self.column = NarrowComboBox(label="Compare", tooltip="The column to compare.")
        self.per = NarrowComboBox(
            choices=[("image", False), ("animal (subfolder)", True)],
            label="n is each",
            tooltip="What one observation is. If each condition has a subfolder for each\n"
            "animal or experiment, choose that: its images are not independent.",
        )
        self.problems, self.verdict, self.comparing = Message(), Message(), Runner(self.viewer)
        self.pairs = Table()
        self._pairs_box = Box(self.pairs)
        self.chart = Chart(320, "Rows are faint, observations bold, and conditions' means lines.")
        self.table_button = self.button("Save table…", self.save_table, "Save every row as CSV.")
        self.test_button = self.button("Save test…", self.save_test, "Save the comparison as CSV.")
        self.figure_button = self.button("Save figure…", self.save_figure, "As PNG, SVG or PDF.")
        self.report_button = self.button(
            "Save report…", self.save_report, "One page with the test, methods and every image."
        )

    @property
    def busy(self) -> bool:
        """Whether rows, a comparison, an image or a file are still to come."""
        jobs = self.runner, self.saving, self.comparing, self.view.runner
        return any(job.busy for job in (*jobs, self.chart.worker, self.form.worker))

    def run(self) -> None:
        """Measure what is not yet measured, and fill the table."""
        run = StudyRun(self.form.request())
        self._forget_comparison()
        self._run, self._findings = run, None
        self.table.present(None)
        self.problems.say("")
        self._results.hide()
        self.run_button.enabled = self.sample_button.enabled = False
        self.runner.start("Measuring…", run.work, self._finish)

    def stop(self) -> None:
        self.comparing.cancel()
        self.view.stop()
        super().stop()

    def write_sample(self) -> None:
        """Ask for a folder, write the sample study in it, and choose that study."""
        title = "Choose where to put the sample study"
        if not (
            parent := QFileDialog.getExistingDirectory(self.native, title, get_save_history()[0])
        ):
            return
        names = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        folder = next(p for n in names if not (p := Path(parent, f"sample-study{n}")).exists())

        def choose(_: object) -> None:
            self.form.choose(folder / "images", folder / "labels", CHANNEL)
            self._inputs.expand(animate=False)
            self.runner.message.say(f"Wrote {folder}. Press Run.")

        self.runner.start("Writing…", lambda at: write_study(folder, progress=at), choose)

    def save_table(self) -> None:
        """Ask for a file, and save every row there."""
        assert self._findings is not None
        findings = replace(self._findings, animals=self.per.value and self.tests is not None)
        if path := self._ask("table", {".csv": "Table"}):
            self.save(path, lambda _: save_table(findings.table, path))

    def save_test(self) -> None:
        """Ask for a file, and save the comparison there."""
        tests = self.tests
        if path := self._ask(f"{self.column.value} test", {".csv": "Table"}):
            self.save(path, lambda _: save_table(tests, path))

    def save_figure(self) -> None:
        """Ask for a file, and save the figure there."""
        findings, column = self._chosen()
        if path := self._ask(f"{column} figure", FORMATS):
            self.save(path, lambda _: findings.save_figure(path, column))

    def save_report(self) -> None:
        """Ask for a file, and save the report there."""
        findings, column = self._chosen()
        if path := self._ask("report", {".html": "Page"}):
            self.save(path, lambda progress: findings.save_report(path, [column], progress))

    def _ask(self, what: str, kinds: dict[str, str]) -> Path | None:
        assert self._run is not None
        return self.ask_save_path(
            f"Save the {what}", f"{self._run.request.folder.name} {what}", kinds
        )

    def _chosen(self) -> tuple[Findings, str]:
        assert self._findings is not None
        return replace(self._findings, animals=self.per.value), self.column.value

    def _take_rows_now_and_then(self) -> None:
        if self._run is not None and self._run.is_due:
            self._take_rows()

    def _take_rows(self) -> None:
        assert self._run is not None
        if rows := self._run.take():
            if self.table.frame is None:  # animals' folders often hold files of the same names
                nested = ["folder"] * any("/" in one["folder"].iloc[0] for one in rows)
                self.table.present(None, [*(nested or ["condition"]), *_HEADLINE])
            self.table.append(pd.concat(rows, ignore_index=True))
        failures, notes = self._run.failures, self._run.notes
        _say(self.problems, failures, notes)

    def _on_stopped(self) -> None:
        self.run_button.enabled = self.sample_button.enabled = True
        if self._run is not None and self._findings is None:
            self._take_rows()

    def _finish(self, findings: Findings) -> None:
        assert self._run is not None
        if (table := self.table.frame) is None:
            raise ValueError("No image gave any rows.")
        failures, notes = self._run.failures, self._run.notes
        self._findings = replace(findings, warnings=[*failures, *findings.warnings])
        _say(self.problems, self._findings.warnings, notes)
        failed = f", and {len(failures)} failed" * bool(failures)
        self.runner.message.say(
            f"{len(findings.images)} images done{failed}. Click a row to see it."
        )
        names = measurements(table)
        wanted = next(
            (one for one in (self.column.value, DEFAULT_COLUMN) if one in names), names[0]
        )
        with self.column.changed.blocked():
            self.column.refill([(heading(name, table), name) for name in names], wanted)
        if not failures:
            self._inputs.collapse(animate=False)
        self._results.show()
        self._compare()

    def _forget_comparison(self) -> None:
        self.comparing.worker.cancel()
        self.tests = None
        self.chart.present(None)
        self._pairs_box.hide()
        for message in (self.verdict, self.comparing.message):
            message.say("")
        self.forget_save()
        self.test_button.enabled = self.figure_button.enabled = False

    def _compare(self) -> None:
        if self._findings is None:
            return
        self._forget_comparison()
        findings, column = self._chosen()

        def work(progress: Progress) -> tuple[Observations, pd.DataFrame | None]:
            observations = findings.observations(column)
            return observations, observations.compare() if observations.conditions[1:] else None

        def show(result: tuple[Observations, pd.DataFrame | None]) -> None:
            observations, self.tests = result
            self.chart.present(ComparisonPlot(findings, observations))
            self.figure_button.enabled, self.test_button.enabled = True, self.tests is not None
            if self.tests is None:
                self.verdict.say("To compare conditions, give each a subfolder.", warning=True)
            elif len(self.tests) == 1:
                pair = self.tests.iloc[0]
                self.verdict.say(describe(pair), warning=bool(pair.note))
            else:
                _say(self.verdict, [note for note in self.tests["note"].unique() if note])
                self.pairs.present(self.tests, _PAIR_HEADLINE)
                self._pairs_box.show()

        self.comparing.start("Comparing…", work, show)

    def _on_row(self, values: dict[str, object]) -> None:
        assert self._run is not None
        self.view.show(self._run.images[str(values["flow"])], values)


def _say(message: Message, warnings: Sequence[str], notes: Sequence[str] = ()) -> None:
    """Show the first few lines, and more in the tooltip."""
    lines = [*warnings, *notes]
    more = [f"… and {len(lines) - _MOST_LINES} more."] if lines[_MOST_LINES:] else []
    message.say("\n".join([*lines[:_MOST_LINES], *more]), warning=bool(warnings))
    message.tooltip = "".join(f"<p>{html.escape(line)}</p>" for line in lines[:_MOST_TOOLTIP_LINES])
