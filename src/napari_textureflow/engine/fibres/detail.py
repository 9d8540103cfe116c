"""The finest detail of a flow, which decides the automatic windows. It is judged on a few crops."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.parallel import parallel_map, side_by_side
from ...core.arrays import Floats
from ...core.lattice import Lattice
from .directions import Windows
from .fibres import Fibres
from .marks import Marks

#: The windows, in pixels, among which the detail is sought.
WIDEST, NARROWEST = 48.0, 6.0
#: A window shows detail if it turns the flow this many times more, squared, than chance would.
_DETAIL = 3.0
#: So many crops are taken, of this side and with points this far apart, in pixels.
_CROPS, _SIDE, _STEP = 4, 128, 3.0


class _Crop(NamedTuple):
    pixels: Floats
    #: Its place in its sample.
    box: tuple[slice, slice]


def detail_of_samples(samples: Sequence[Floats], marks: Marks) -> float:
    """The narrowest window in which the flow still turns: 6, 12 or 24 pixels."""

    def votes(crop: _Crop) -> Floats:
        return Fibres.of_image(crop.pixels, marks).votes(_lattice(crop.pixels))

    return _detail(parallel_map(votes, _busiest_crops(samples)))


def detail_of_image(pixels: Floats, fibres: Fibres) -> float:
    """As `detail_of_samples`, for an image whose fibres have been found."""
    lattice = _lattice(pixels)
    votes, crops = side_by_side(partial(fibres.votes, lattice), partial(_busiest_crops, [pixels]))
    under = lattice.nearest_pixels(pixels.shape[1:])

    def points(axis: int, part: slice) -> slice:
        return slice(*under[axis].searchsorted([part.start, part.stop]))

    return _detail([votes[:, points(0, rows), points(1, cols)].copy() for _, (rows, cols) in crops])


def _lattice(pixels: Floats) -> Lattice:
    return Lattice.centred(pixels.shape[1:], (_STEP, _STEP))


def _detail(votes: Sequence[Floats]) -> float:
    turns = parallel_map(lambda one: Windows.over(one, _STEP, WIDEST, NARROWEST).turning(), votes)
    seen, chance = np.sum(turns, axis=0).T
    return float(WIDEST / 2 ** (1 + max(np.flatnonzero(seen > _DETAIL * chance), default=0)))


def _busiest_crops(samples: Sequence[Floats]) -> list[_Crop]:
    """The crops with the most contrast, from a grid that is the same from either end."""

    def slices(size: int) -> list[slice]:
        count = max(size // _SIDE, 1)
        starts = np.rint((np.arange(count) + 0.5) * size / count - _SIDE / 2).clip(0)
        return [slice(start, start + _SIDE) for start in starts.astype(int)]

    def contrast(crop: _Crop) -> float:
        steps = (abs(np.diff(crop.pixels, axis=axis)) for axis in (1, 2))
        return float(sum(np.fmax(one, 0).sum() for one in steps))

    crops = [
        _Crop(one[:, rows, cols], (rows, cols))
        for one in samples
        for rows in slices(one.shape[1])
        for cols in slices(one.shape[2])
    ]
    return sorted(crops, key=contrast)[-_CROPS:]
