"""A surface's outline to the pixel, from a rough region and the colours on either side of it.

As in GrabCut (Rother, Kolmogorov and Blake, 2004), each pixel near the rough outline has odds from
the histograms of the colours inside and outside. They are shared between neighbours of like colour.
"""

import math

import numpy as np
from scipy import ndimage, sparse, special

from ...compute.distance import depth_inside
from ...core.arrays import Array, Floats
from ...core.lattice import Lattice
from .mesh import Mesh

#: Levels of each channel in a histogram. It is blurred by two sigmas, in levels, so that it holds
#: both a backdrop's one exact colour and a texture's many.
_LEVELS, _BLURS = 64, (0.5, 2.0)
#: The most log odds that a colour gives, and those that each margin's depth in the region gives.
_COLOUR, _DEPTH = 4.0, 1.2
#: The share of a texture's pixels that may have any colour.
_STRANGE = 0.01
#: The outline may move by this many margins.
_REACH = 3.0
#: Holes under this many margins across are filled.
_HOLE = 3.0
#: The sigma of the outline's own smoothing, and how far it is then let out, in pixels. A pixel on
#: the outline holds some of the old texture.
_SMOOTH, _SPREAD = 1.5, 0.5


def find_matte(colours: Floats, region: Array, typical: Array, margin: float) -> Floats:
    """The opacity of a surface whose `region` is right to about `margin` pixels.

    `colours` are ``(height, width, 1 or 3)``, from 0 to 1. The `typical` pixels surely show the
    texture, if they are far from any others.
    """
    filled = ~_without_small(~region, (_HOLE * margin) ** 2)
    if filled.all():
        return np.ones(region.shape, np.float32)
    depth = (
        ndimage.distance_transform_edt(filled) - ndimage.distance_transform_edt(~filled)
    ) / margin
    room = depth_inside(typical)
    core = room >= min(1.5 * margin, room.max() / 2)
    beyond = (depth <= max(-0.5, depth.min() / 2)) & (depth > -2 * _REACH)
    bins = tuple(np.moveaxis(np.rint(colours * (_LEVELS - 1)).astype(np.uint8), -1, 0))
    # Any colour may lie beside the surface, but the texture has only those that it shows.
    own, other = _histogram(bins, core, _STRANGE), _histogram(bins, beyond, 1.0)
    evidence = np.log(own / other).astype(np.float32).clip(-_COLOUR, _COLOUR)[bins]
    evidence += _DEPTH * depth.clip(max=_REACH / 2)
    foreign = ndimage.uniform_filter(evidence, 3) < 0
    band = (depth > -_REACH) & (
        (depth < 1) | ndimage.maximum_filter(foreign, 2 * round(margin / 2) + 1)
    )
    mesh = Mesh.of(Lattice.of_pixels(band.shape), band)
    contrasts = np.sum((mesh.differences @ colours[band]) ** 2, axis=1)
    likeness = 1 / (1 + contrasts / (np.median(contrasts) + _LEVELS**-2))
    inside = depth > 0
    inside[band] = _diffused(mesh, evidence[band], margin / 2 * np.sqrt(likeness)) > 0

    # A stripe of the texture that has the backdrop's colour is no gap in it.
    familiar = (own > 1 / own.size)[bins]
    inside |= ndimage.grey_closing(inside, 2 * round(margin / 2) + 1) & region & familiar
    pieces, _ = ndimage.label(~_without_small(~inside, (_HOLE * margin) ** 2))
    inside = np.isin(pieces, pieces[(depth >= min(1, depth.max() / 2)) & (pieces > 0)])
    opacity = feathered(inside)
    return opacity if opacity.any() else region.astype(np.float32)


def feathered(inside: Array) -> Floats:
    """The opacity of a mask, with a smooth outline that is about a pixel soft."""
    blurred = ndimage.gaussian_filter(inside.astype(np.float32), _SMOOTH)
    depth = (blurred - 0.5) * _SMOOTH * np.sqrt(2 * np.pi, dtype=np.float32)
    opacity: Floats = ((depth + _SPREAD) / 1.5 + 0.5).clip(0, 1)
    return opacity


def _diffused(mesh: Mesh, values: Floats, sigmas: Array) -> Floats:
    """Values on a mesh under a Gaussian blur, for which each edge has its own sigma.

    That is ``exp(-flux) @ values``, here as a Chebyshev series. `Mesh.smoother` would factorise a
    matrix, which is slow for as many nodes as an image has pixels.
    """
    flux = mesh.differences.T @ sparse.diags_array(sigmas**2 / 2) @ mesh.differences
    half = flux.diagonal().max(initial=1)  # of the range of its eigenvalues
    step = (sparse.eye_array(len(values)) - flux / half).tocsr().astype(np.float32)
    # The weight of term k falls as exp(-k² / 2 half).
    weights = special.ive(np.arange(math.ceil(4 * math.sqrt(half)) + 1), half).tolist()
    total: Floats = weights[0] * values
    before, term = values, step @ values
    for weight in weights[1:]:
        total += 2 * weight * term
        before, term = term, 2 * (step @ term) - before
    return total


def _without_small(mask: Array, area: float) -> Array:
    """The mask, less its connected pieces of under this area."""
    pieces, _ = ndimage.label(mask)
    kept: Array = mask & (np.bincount(pieces.ravel()) >= area)[pieces]
    return kept


def _histogram(bins: tuple[Array, ...], chosen: Array, floor: float) -> Array:
    """The share of the chosen pixels that have each colour. All colours share a `floor`."""
    shape = (_LEVELS,) * len(bins)
    indices = np.ravel_multi_index([one[chosen] for one in bins], shape)
    shares = np.bincount(indices, minlength=np.prod(shape)).reshape(shape) / max(len(indices), 1)
    blurred: Array = np.sum([ndimage.gaussian_filter(shares, sigma) for sigma in _BLURS], axis=0)
    return blurred + floor / shares.size
