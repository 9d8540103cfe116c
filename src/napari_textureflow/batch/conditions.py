"""The columns that say which image, condition and animal a row is of, all from the folders."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from .inputs import Source, as_text, relative_places, shared_depth


class ImageNames:
    """Names a study's images in its tables. `folders` has the name of each one's folder."""

    def __init__(self, folders: Mapping[Source, str]) -> None:
        self._has_scenes = any(image.scene for image in folders)
        names = {image.path.parent: name for image, name in folders.items()}
        side_by_side = len({folder.parent for folder in names}) == 1
        if not (side_by_side and len(set(names.values())) == len(names)):
            places = relative_places(list(names))
            names = {one: (places[one].parent / name).as_posix() for one, name in names.items()}
        self._folders = {folder: as_text(name) for folder, name in names.items()}
        self._levels = _levels(self._folders.values())

    def condition(self, image: Source) -> str:
        """The uppermost folder in which the images' paths differ."""
        return self._levels[self._folders[image.path.parent]][0]

    def add_to(self, table: pd.DataFrame, image: Source, flow: str) -> pd.DataFrame:
        """The table with the columns that name its image, and the file of its flow."""
        folder = self._folders[image.path.parent]
        first: dict[str, Any] = {"file": as_text(image.path.name), "folder": folder}
        if self._has_scenes:
            first["scene"] = image.scene or ""
        last = {"flow": as_text(flow), "condition": self.condition(image)}
        return table.assign(**first, **last)[list(dict.fromkeys([*first, *table, *last]))]


def with_animals(table: pd.DataFrame) -> pd.DataFrame:
    """A study's table with an ``animal`` column: the subfolder of each image's condition."""
    levels = _levels(table["folder"].unique())
    if loose := [folder for folder, names in levels.items() if len(names) < 2]:
        raise ValueError(
            f"The images in {loose[0]} lie in no animal's folder. Give each condition a subfolder "
            "for each animal, or compare images."
        )
    return table.assign(animal=table["folder"].map({k: "/".join(v[:2]) for k, v in levels.items()}))


def _levels(folders: Iterable[str]) -> dict[str, list[str]]:
    """The parts of each folder's path, from the first at which the folders differ."""
    paths = {folder: folder.split("/") for folder in folders}
    shared = shared_depth(paths.values())
    return {folder: names[shared:] or names[-1:] for folder, names in paths.items()}
