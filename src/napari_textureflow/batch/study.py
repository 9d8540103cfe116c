"""A batch is one measurement: its images are read alike, and share their automatic choices."""

import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..compute.graph import as_dask
from ..core.arrays import AnyArray
from ..core.flow import Flow
from ..core.geometry import pixel_length
from ..core.progress import Progress, silent
from ..core.settings import Channel, Settings
from ..core.shapes import shapes_mask
from ..core.units import Calibration
from ..io.images import ImageFile, read_image, read_mask
from ..io.regions import REGION_SUFFIXES, read_regions
from ..measure.channels import channels_last
from ..measure.estimate import choose_settings
from ..measure.image import Image, same_length
from ..measure.patch import Patch
from ..measure.sampling import CROPS, spread
from ..measure.volume import estimate_volume
from ..recipe import Recipe
from .inputs import Source, as_typed
from .ledger import Ledger
from .origin import RELEASE, digest
from .volumes import AUTOMATIC, same_voxels, settings_at, voxel_size

#: The file, beside a study's outputs, that holds its settings, patches and automatic choices.
SETTINGS_FILE = "textureflow-settings.json"
#: Automatic lengths follow the magnification this many times either way. Beyond that, windows
#: would be far smaller than a pixel, or larger than the image.
_MOST_ZOOM = 4
#: How many volumes make the choices for all.
_VOLUMES = 5

#: Top, left, height and width.
Box: TypeAlias = tuple[int, int, int, int]
#: The mask file of an image, if it has one.
MaskOf: TypeAlias = Callable[[Source], Path | None]


class InputImage(NamedTuple):
    """One image, as `estimate_flow` takes it."""

    image: AnyArray
    mask: AnyArray | None
    channel_axis: int | None
    channel_names: Sequence[str]
    pixel_size: tuple[float, ...] | None
    unit: str | None

    def checked(self, channel: Channel, ndim: int = 2) -> Image:
        """The image as the engines take it. Raises `ValueError` if it cannot be measured."""
        channels = self.channel_axis, channel, self.channel_names
        return Image.checked(self.image, self.mask, self.pixel_size, *channels, ndim=ndim)

    def as_volume(self, settings: Settings, progress: Progress = silent) -> Flow:
        """Measure it as a volume."""
        read = self._asdict()
        image, size = read.pop("image"), read.pop("pixel_size")
        return estimate_volume(image, **read, voxel_size=size, settings=settings, progress=progress)


@dataclass(frozen=True)
class Study:
    """How each image of a batch is read and measured."""

    recipe: Recipe
    #: Given by the user, in place of what the files state.
    calibration: Calibration | None = None
    #: Where the patch is cut from the first image, and that patch's symmetry if it is known.
    box: Box | None = None
    period: float | None = None

    def __post_init__(self) -> None:
        if self.recipe.volume and (self.recipe.patches or self.box):
            raise ValueError("A patch has no meaning for a volume. Leave it out.")

    @classmethod
    def of(cls, recipe: Recipe) -> "Study":
        """The study that takes each image's pixel size from its file."""
        # Files differ in their units, so no file can say what was meant.
        if recipe.settings.lengths_in == "physical" and recipe.settings.lengths and not recipe.unit:
            raise ValueError("Say which unit the physical lengths are in, such as --unit um.")
        return cls(recipe)

    def read(self, source: Source, mask: Path | None = None, *, lazy: bool = False) -> InputImage:
        """An image with its mask, and with its pixel size in the study's unit."""
        image, recipe = read_image(source.path, scene=source.scene, lazy=lazy), self.recipe
        saved = Calibration(recipe.pixel_size, recipe.unit or "unit") if recipe.pixel_size else None
        if recipe.volume:
            calibration: Calibration | None = voxel_size(image, self.calibration, saved)
        else:
            saved = saved and replace(saved, pixel_size=saved.pixel_size[-2:])
            calibration = self.calibration or image.calibration or saved
        calibration = calibration and calibration.converted(recipe.unit)
        if calibration and self._has_lengths and recipe.unit not in (None, calibration.unit):
            raise ValueError(
                f"Its pixel size is in {calibration.unit!r} and the settings are in "
                f"{recipe.unit!r}. Give its pixel size in that unit."
            )
        return InputImage(
            image.pixels,
            _mask(mask, image) if mask else None,
            image.channel_axis,
            image.channel_names,
            calibration.pixel_size if calibration else None,
            calibration.unit if calibration else None,
        )

    @property
    def method(self) -> str:
        """A digest of everything that bears on a result, but for the image and its mask."""
        recipe = replace(self.recipe, chosen_from=None).to_dict()
        return digest(RELEASE, recipe, self.calibration and vars(self.calibration), self._chosen_at)

    def settings_for(self, image: InputImage) -> Settings:
        """The settings for one image. Lengths that the study chose itself suit any image."""
        settings, usual = self.recipe.settings, self._chosen_at
        if self.recipe.volume:
            return settings_at(settings, image.pixel_size, self._volume_choices)
        if usual is None:
            return settings
        if image.pixel_size is None:
            return settings.in_pixels(usual).as_settings("pixels", 1.0)
        length = pixel_length(image.pixel_size)
        nearest = min(max(length, usual / _MOST_ZOOM), usual * _MOST_ZOOM)
        if nearest == length or self.recipe.patches:  # a patch is resampled to each image
            return settings
        return settings.in_pixels(nearest).as_settings("physical", length)

    def with_patches(self, sources: Sequence[Source]) -> "Study":
        """The study with a patch from each file, if there are any, in place of its own.

        Of an image, the first frame is taken: all of it, or the `box`.
        """
        study, patches = self, []
        for source in sources:
            if source.path.suffix.lower() != ".tpatch":
                image = study.read(source)
                study = study._in_unit_of(image)
                channel = None if image.channel_axis is None else self.recipe.settings.channel
                patches.append(_cut(image.checked(channel), self.box, self.period))
            elif self.period is None:
                patches.append(Patch.load(source.path))
            else:
                raise ValueError(f"{source} has its own period. Set it where the patch is made.")
        return study._with(patches=tuple(patches)) if patches else self

    def with_choices(self, images: Sequence[Source], mask_of: MaskOf, ledger: Ledger) -> "Study":
        """The study with its patch cut and its automatic choices made, once for the whole folder.

        Choices that are saved there for the same request stand, and serve for later images.
        """
        path, saved, note = ledger.root / SETTINGS_FILE, Recipe(), ledger.reporter.note
        with suppress(OSError, ValueError):
            saved = Recipe.load(path)
        recipe, made, study = self.recipe, saved.chosen_from or {}, self
        reading = recipe.settings.channel, recipe.unit, str(self.calibration)
        cut = self.box and digest(self.box, self.period, reading)
        request = {"request": self.method, "cut": cut}
        if made.items() >= request.items():
            note(f"Using the choices in {as_typed(path)}")
            return replace(self, recipe=saved)
        if cut and made.get("cut") == cut:
            study = self._with(patches=saved.patches, unit=saved.unit)
        elif cut:
            study = self.with_patches(images[:1])
        study, sample = study._sample(images, mask_of)
        try:
            study = study._chosen_from(sample)
        except Exception:  # the damage in a file may show only when that part is read
            if not (sample := [image for image in sample if study._can_choose_from(image)]):
                return study  # each image will say what is wrong with it
            study = study._chosen_from(sample)
        released = "images" in made and path.resolve() not in ledger.inputs  # 0.1 kept no ledger
        if released or ledger.may_replace(path):
            made = {"pixel_length": study._chosen_at}
            made |= {"volumes": study._volume_choices} if recipe.volume else {}
            chosen = replace(study.recipe, chosen_from=request | made)
            ledger.write(path, chosen.save, set_aside=released)
            note(f"Chose the settings from {len(sample)} of the images: {as_typed(path)}")
        elif path.resolve() not in ledger.inputs:
            note(f"{as_typed(path)} is yours, so it is neither used nor replaced by the choices.")
        return study

    @property
    def _chosen_at(self) -> float | None:
        """The length of the pixels on which physical lengths were chosen; None for a user's."""
        return (self.recipe.chosen_from or {}).get("pixel_length")

    @property
    def _volume_choices(self) -> dict[str, Any]:
        return dict((self.recipe.chosen_from or {}).get("volumes", {}))

    @property
    def _pixel_size(self) -> tuple[float, ...] | None:
        """What is saved for images that state none: the user's, in the study's unit."""
        given = self.calibration and self.calibration.converted(self.recipe.unit).pixel_size
        return given or self.recipe.pixel_size

    @property
    def _has_lengths(self) -> bool:
        physical = self.recipe.settings.lengths_in == "physical"
        return physical or any(patch.pixel_size for patch in self.recipe.patches)

    def _with(self, **changes: Any) -> "Study":
        return replace(self, recipe=replace(self.recipe, **changes))

    def _in_unit_of(self, image: InputImage) -> "Study":
        """The first unit that is met becomes the study's."""
        return self._with(unit=self.recipe.unit or image.unit)

    def _sample(
        self, sources: Sequence[Source], mask_of: MaskOf
    ) -> tuple["Study", list[InputImage]]:
        """The study with a unit, and an even spread of the images that can be measured."""
        study, settings, sample = self, self.recipe.settings, []
        for source in dict.fromkeys([*spread(sources, CROPS), *sources]):
            with suppress(OSError, ValueError):
                image = study.read(source, mask_of(source), lazy=True)
                checked = image.checked(settings.channel, 3 if self.recipe.volume else 2)
                if checked.pixel_size or settings.lengths_in == "pixels":
                    study = study._in_unit_of(image)
                    sample.append(image)
            if len(sample) == CROPS:
                break
        known = [pixel_length(image.pixel_size) for image in sample if image.pixel_size]
        # One image without a pixel size must not cost the others their common scale.
        if known and not (same_length(min(known), max(known)) or settings.lengths):
            return study, [image for image in sample if image.pixel_size]
        return study, sample

    def _can_choose_from(self, image: InputImage) -> bool:
        with suppress(Exception):
            self._chosen_from([image])
            return True
        return False

    def _chosen_from(self, sample: Sequence[InputImage]) -> "Study":
        study, recipe = self, self.recipe
        if recipe.volume:
            return self._chosen_from_volumes(sample)
        settings = choose_settings(
            [one.image for one in sample],
            recipe.patches or None,
            masks=[one.mask for one in sample],
            pixel_sizes=[one.pixel_size for one in sample],
            channel_axes=[one.channel_axis for one in sample],
            channel_names=[one.channel_names for one in sample],
            settings=recipe.settings,
        )
        lengths = sorted(pixel_length(one.pixel_size) if one.pixel_size else 0 for one in sample)
        if all(lengths) and not recipe.settings.lengths and self.calibration is None:
            # An image outside the sample may have another magnification.
            usual = lengths[len(lengths) // 2]
            settings = settings.in_pixels(usual).as_settings("physical", usual)
            study = self._with(chosen_from={"pixel_length": usual})
        return study._with(settings=settings, pixel_size=self._pixel_size)

    def _chosen_from_volumes(self, sample: Sequence[InputImage]) -> "Study":
        """The median choices of some volumes that have the commonest voxel size."""
        settings, usual = self.recipe.settings, statistics.mode(one.pixel_size for one in sample)
        alike = spread([one for one in sample if same_voxels(one.pixel_size, usual)], _VOLUMES)
        # A lazy volume's choices are made, and nothing more.
        found = [one._replace(image=as_dask(one.image)).as_volume(settings) for one in alike]
        choices = {
            name: statistics.median_low(getattr(flow.settings, name) for flow in found)
            for name in AUTOMATIC
            if getattr(settings, name) is None
        }
        made = {"volumes": {"voxel_size": usual and list(usual), **choices}}
        return self._with(
            settings=settings.replace(**choices),
            chosen_from=made if choices else self.recipe.chosen_from,
            pixel_size=self._pixel_size,
        )


def _mask(path: Path, image: ImageFile) -> AnyArray:
    if path.suffix.lower() not in REGION_SUFFIXES:
        return read_mask(path)
    shape = list(image.pixels.shape)
    if image.channel_axis is not None:
        del shape[image.channel_axis]
    return shapes_mask(read_regions(path, shape), shape)


def _cut(image: Image, box: Box | None, period: float | None) -> Patch:
    plane = image.frame((0,) * len(image.frame_shape))
    rows, cols = plane.shape
    top, left, height, width = box or (0, 0, rows, cols)
    if not (0 <= top < top + height <= rows and 0 <= left < left + width <= cols):
        raise ValueError(
            f"The patch's box must lie inside the image, of {rows} rows and {cols} columns. "
            "Give its top, left, height and width."
        )
    window = (..., slice(top, top + height), slice(left, left + width))
    return Patch(
        channels_last(np.asarray(plane.pixels[window])),
        mask=None if plane.mask is None else np.asarray(plane.mask[window]),
        pixel_size=image.pixel_size,
        period=period,
    )
