"""The controls that say which study to run."""

from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, FileEdit

from ...batch.inputs import absolute, first_image
from ...core.errors import BAD_INPUT
from ...core.progress import Progress
from ...core.settings import SUM, Channel
from ...io.images import read_image
from ...measure.channels import COLOURS, choice_of
from ...recipe import Recipe
from ..qt.jobs import Worker
from ..qt.widgets import Form, NarrowComboBox, debounced
from .settings_form import structure_box
from .study_run import Request

_REST_MS = 300
_BY_NAME = "Each file is paired with the image of its name. Or type the path of one file for all."


class StudyForm(Form):
    """The folders, the channel and the settings."""

    def __init__(self) -> None:
        self.folder = _path_box("Images", "a subfolder for each condition", "Images in any format.")
        self.channel = NarrowComboBox(
            choices=[("automatic", None)], label="Channel", tooltip="The channel to measure."
        )
        self.kind = structure_box()
        self.regions = _path_box("Labels", "optional", f"A row for each cell or ROI.\n{_BY_NAME}")
        self.mask = _path_box("Masks", "optional", f"Measure only inside these.\n{_BY_NAME}")
        self.settings = _path_box(
            "Settings", "automatic", "Settings and patches saved in Estimate flow.", "*.json"
        )
        self.output = _path_box("Results", "beside the images", "Where the flows are kept.")
        self.relax = CheckBox(text="Relax each flow", tooltip="Remove noise, and fill small holes.")
        boxes = self.folder, self.channel, self.kind, self.regions, self.mask, self.settings
        super().__init__(*boxes, self.output, self.relax)
        self.worker = Worker(self.native)
        list_channels = debounced(self._list_channels, _REST_MS, self.native)
        for box in (self.folder, self.regions, self.mask):
            box.changed.connect(lambda: list_channels())
        self.settings.changed.connect(self._on_settings)

    def choose(self, folder: Path, labels: Path, channel: str) -> None:
        """Fill in a study, and clear what was chosen for the last."""
        for box in (self.mask, self.settings, self.output):
            box.line_edit.value = ""
        self.folder.value, self.regions.value, self.kind.value = folder, labels, None
        self.channel.refill([(channel, channel)], channel)

    def request(self) -> Request:
        """What the controls say. It raises ValueError if that is not enough."""
        if (folder := _path(self.folder)) is None or not folder.is_dir():
            raise ValueError("Choose a folder of images, with a subfolder for each condition.")
        if self.channel.value is None and self.channel.current_choice.startswith("choose"):
            raise ValueError("These images have several channels. Choose the one to measure.")
        output = _path(self.output) or folder.with_name(f"{folder.name}-flows")
        paths = _path(self.regions), _path(self.mask), _path(self.settings)
        return Request(
            folder, output, self.channel.value, *paths, self.relax.value, self.kind.value
        )

    def _list_channels(self) -> None:
        if (folder := _path(self.folder)) is None:
            return
        skip = [path for path in map(_path, (self.regions, self.mask)) if path]
        self.output.line_edit.native.setPlaceholderText(f"{folder.name}-flows")

        def work(progress: Progress) -> list[tuple[str, Channel]]:
            first = first_image(folder, progress, skip=skip)
            return _choices(read_image(first.path, scene=first.scene, lazy=True).channel_names)

        def show(outcome: Future[list[tuple[str, Channel]]]) -> None:
            with suppress(*BAD_INPUT):  # it may be half typed; Run says what is wrong
                self.channel.refill(outcome.result(), self.channel.value)

        self.worker.start(work, show)

    def _on_settings(self) -> None:
        with suppress(*BAD_INPUT):  # as above
            if path := _path(self.settings):
                recipe = Recipe.load(path)
                self.relax.value = recipe.relax
                self.kind.value = recipe.settings.structure if recipe.volume else None
                if recipe.settings.channel in self.channel.choices:
                    self.channel.value = recipe.settings.channel


def _choices(names: tuple[str, ...]) -> list[tuple[str, Channel]]:
    if len(names) < 2:
        return [("the only one", None)]
    each = [(name or f"channel {i}", choice_of(names, i)) for i, name in enumerate(names)]
    if names[:3] == COLOURS[:3]:
        return [("all colours", None), *each[:3]]
    return [("choose one…", None), *each, ("their sum", SUM)]


def _path_box(label: str, hint: str, tooltip: str, files: str | None = None) -> FileEdit:
    mode = FileDialogMode.EXISTING_FILE if files else FileDialogMode.EXISTING_DIRECTORY
    box = FileEdit(mode=mode, filter=files, label=label, tooltip=tooltip)
    box.line_edit.value, box.choose_btn.text = "", "…"
    box.line_edit.native.setPlaceholderText(hint)
    return box


def _path(box: FileEdit) -> Path | None:
    """An empty box's own value is the working directory."""
    text = box.line_edit.value.strip()
    return absolute(Path(text).expanduser()) if text else None
