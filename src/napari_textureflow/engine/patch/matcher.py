"""Finding learned textures in an image, and turning each match into the fields of a flow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np

from ...compute.blas import serial_blas
from ...compute.gaussian import interpolate, local_mean
from ...compute.parallel import side_by_side
from ...core import angles, warps
from ...core.arrays import Array, Fields, Floats
from ...core.fields import FIELDS
from ...core.lattice import Lattice
from ...core.progress import Progress, part
from ...core.settings import Parameters
from ..measurer import ImageTile
from . import paper
from .examples import mix
from .extent import find_extent
from .fitting import Warp
from .grids import Plane
from .learning import LearnedTexture
from .look import Look
from .matching import Match, Search
from .model import Model
from .poses import SLIGHT, similarity, to_matrices
from .repeats import Family, find_families, line_fields
from .windows import FLAT

#: Limits on `Model.radius` in the image, in pixels, at the texture's natural size.
_SMALLEST_RADIUS, _LARGEST_RADIUS = 1.0, 2000.0
#: Tiles overlap by this many nodes and two windows, up to this many pixels. More would take a tile
#: past a gigabyte.
_HALO_NODES, _LARGEST_HALO = 24, 768
#: Contrast below this, in deviations of the whole image, is background unless the texture is seen.
_BACKGROUND = 0.08
#: The `Match.margin` below which the rotation cannot be told, and at which confidence halves. Poses
#: are chosen for their match, which gives a texture with no direction nearly this much.
_LEAST_MARGIN = 0.055


def prepare(
    textures: Sequence[LearnedTexture],
    image_pixel: float | None,
    samples: Sequence[Floats],
    parameters: Parameters,
) -> "Matcher":
    """Get ready to find these textures in images like `samples`, with pixels `image_pixel` long."""
    colour = len(samples[0]) == 3
    searches = tuple(_search(*one.for_image(colour, image_pixel), parameters) for one in textures)
    if parameters.step is None:
        parameters = parameters.replace(step=max(round(min(s.pitch for s in searches) / 2), 1))
    if parameters.ring_radius is None and len(searches) == 1:
        parameters = parameters.replace(ring_radius=searches[0].model.radius * searches[0].natural)
    return Matcher(searches, parameters)


@dataclass(frozen=True)
class Matcher:
    """A `Measurer` for one or more textures. Each is sought alone, and the likeliest is kept."""

    searches: tuple[Search, ...]
    parameters: Parameters
    names: ClassVar = (
        *("angle", "confidence", "signal", "texture", *warps.ARRAYS),
        *("crossing", "shear", "spacing", "cross_spacing", "mismatch"),
    )
    directions: ClassVar = 1

    @property
    def halo(self) -> int:
        reach = max(_HALO_NODES * one.pitch + 2 * one.width for one in self.searches)
        return min(math.ceil(reach), _LARGEST_HALO)

    @serial_blas()
    def measure(self, tile: ImageTile, progress: Progress) -> Fields:
        shape, count = tile.lattice.shape, len(self.searches)
        fields = {name: FIELDS[name].blank(shape) for name in self.names}
        best, signal = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.float32)
        for index, search in enumerate(self.searches):
            stage = part(progress, index / count, (index + 1) / count)
            found, merit = self._measure_texture(search, tile, stage)
            signal = np.maximum(signal, found.pop("signal"))
            likeliest = merit > best
            best[likeliest], fields["texture"][likeliest] = merit[likeliest], index + 1
            for name, values in found.items():
                np.copyto(fields[name], values, where=likeliest)
        fields["signal"] = signal
        return {name: v[None] if FIELDS[name].per_direction else v for name, v in fields.items()}

    def _match(self, search: Search, tile: ImageTile, plane: Plane, progress: Progress) -> Match:
        if self.parameters.method == "paper":
            return paper.match(search, tile.pixels, plane, progress)
        return search.match(plane, progress)

    def _measure_texture(
        self, search: Search, tile: ImageTile, progress: Progress
    ) -> tuple[Fields, Floats]:
        """One texture's fields, and its merit beside others: minus infinity for no flow."""
        model, lattice = search.model, tile.lattice
        plane = Plane(mix(tile.pixels, model.colour_weights), tile.centre)
        match, look, lines = side_by_side(
            lambda: self._match(search, tile, plane, part(progress, 0, 0.85)),
            lambda: Look.of(tile.pixels, plane, plane.grid(search.pitch / 2), search.width),
            lambda: find_families(model),
        )
        grid, everywhere = match.warp.grid, self.parameters.everywhere
        present, fields = side_by_side(
            lambda: (
                np.ones(look.grid.shape)
                if everywhere
                else find_extent(match, look, search.scales[1])
            ),
            lambda: _warp_fields(search, lines, match.warp.on(lattice)),
        )
        maps = np.stack([present, look.contrast])
        present, detail = local_mean(maps, look.grid, lattice, 0.7 * look.grid.step[0])
        maps = np.stack([match.contrast, match.margin, match.anchored])
        contrast, margin, anchored = local_mean(maps, grid, lattice, grid.step[0] / 2)
        present = (present > 0.5) & (contrast > FLAT)
        likeness, squares = _nearby(match, lattice, match.likeness, match.residual**2)
        likeness = likeness / match.own_likeness
        directed = _directed(present, margin, (1.01 - anchored) * likeness**2)
        confidence = likeness.clip(0, 1) / (1 + squares / SLIGHT**2)
        confidence /= 1 + (_LEAST_MARGIN / margin.clip(1e-6)) ** 2
        if match.mismatch is not None:
            fields["mismatch"] = interpolate(match.mismatch[None], grid, lattice)[0]
        fields["confidence"] = confidence
        fields["signal"] = np.where(present, contrast, detail * (detail > _BACKGROUND))
        if len(self.searches) > 1:
            likeness = likeness - _tint_distance(model, tile, search.pitch, contrast)
        progress(1.0)
        return fields, np.where(directed, likeness, np.float32(-np.inf))


def _search(model: Model, natural: float, parameters: Parameters) -> Search:
    if not _SMALLEST_RADIUS <= model.radius * natural <= _LARGEST_RADIUS:
        raise ValueError(
            f"By their pixel sizes, the patch's texture would be {model.radius * natural:.2g} "
            "pixels large in this image. Check that both sizes are right and in the same unit."
        )
    if parameters.ring_radius is not None:
        radius = parameters.ring_radius / natural
        most = max(0.4 * model.examples[0].side, model.radius)
        if not 2 <= round(radius, 6) <= most + 1e-6:
            raise ValueError(
                f"For this patch, the ring radius must be from {2 * natural:.3g} to "
                f"{most * natural:.3g} pixels. Change it, or leave it automatic."
            )
        if not math.isclose(radius, model.radius, rel_tol=1e-6):
            model = _with_width(model, model.width * radius / model.radius)
    return Search(model, natural, (parameters.min_scale, parameters.max_scale))


@lru_cache(maxsize=8)
def _with_width(model: Model, width: float) -> Model:
    """The same texture, with the same period and direction, seen through other windows."""
    return replace(model, width=width, given_period=model.period, given_direction=model.direction)


def _directed(present: Array, margin: Floats, weights: Floats) -> Array:
    """Where a texture is present, if its rotation can be told there on the whole.

    The `weights` favour good matches, since a poor one says little of the texture. Any patch
    matches itself best unturned, so the place where it was cut hardly counts.
    """
    directed: Array = present & (np.sum(present * weights * (margin - _LEAST_MARGIN)) > 0)
    return directed


def _nearby(match: Match, lattice: Lattice, *maps: Floats) -> Floats:
    """Means of some maps around each point, in which windows that are cut off count for little."""
    grid, weights = match.warp.grid, match.trust**3 + np.float32(1e-6)
    sums = np.stack([weights, *(weights * one for one in maps)])
    sums = local_mean(sums, grid, lattice, 1.5 * grid.step[0])
    means: Floats = sums[1:] / sums[0]
    return means


def _warp_fields(search: Search, lines: Sequence[Family], warp: Warp) -> Fields:
    """The angle, and the other fields that follow from the warp."""
    model, poses = search.model, warp.poses.reshape(*warp.grid.shape, 4)
    upright = to_matrices(similarity(-model.turn))
    matrices = np.tensordot(to_matrices(poses), upright, 1).astype(np.float32)
    angle = warps.seen_direction(matrices, model.direction)
    fields = warps.decompose(matrices, angle - np.float32(model.direction))
    if model.cross_direction is not None:
        fields["crossing"] = angles.wrap(
            warps.seen_direction(matrices, model.cross_direction) - angle
        )
    else:
        fields["crossing"] = FIELDS["crossing"].blank(angle.shape)
    fields |= line_fields(lines, search.natural, matrices, fields["crossing"])
    return fields | {"angle": angles.wrap(angle, np.float32(model.period))}


def _tint_distance(model: Model, tile: ImageTile, sigma: float, contrast: Floats) -> Floats:
    """From the patch's tint to the image's, at each point; 0 if either is grey."""
    example = model.examples[0]
    if len(tile.pixels) == 1 or len(example.colours) == 1:
        return np.zeros_like(contrast)
    colours = local_mean(tile.pixels, Lattice.of_pixels(tile.pixels.shape[1:]), tile.lattice, sigma)
    own = _tint(np.nanmean(example.colours, axis=(1, 2)), np.nanstd(example.plane.pixels))
    distance: Floats = np.linalg.norm(_tint(colours, contrast) - own[:, None, None], axis=0)
    return np.nan_to_num(distance)


def _tint(colour: Floats, contrast: Array | np.floating) -> Floats:
    """The departure from grey, relative to the contrast, so that gain and offset do not matter."""
    chroma = colour - colour.mean(axis=0)
    tint: Floats = chroma / (np.linalg.norm(chroma, axis=0) + contrast + 1e-6)
    return tint
