"""Whether a texture is there at all, and how sure its pose is."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from . import propagation
from .grids import Plane, blur, blur_known
from .matching import Match
from .model import Model

#: Contrast below this, in deviations of the whole image, is background unless the texture is seen.
BACKGROUND = 0.08
#: Contrast below this is rounding error, whatever it looks like.
_FLAT = 1e-3
#: The cost, in log odds, of each side of a node that lies on the texture's outline.
_OUTLINE = 3.0
#: No node alone is surer than these log odds.
_SUREST = 4.0


class Cues(NamedTuple):
    """The evidence at each point. Most are logs of a mismatch."""

    band_mismatch: Floats | float
    #: Relative to `own_mismatch`, that of the patch's rings with other places in the patch.
    ring_mismatch: Floats | float
    own_mismatch: Floats | float
    #: Light lines on dark against dark on light, in the deviations of the patch's places.
    skew_mismatch: Floats | float
    colour_mismatch: Floats | float
    decisiveness: Floats | float
    #: Small rings see little, and match too easily.
    smallness: Floats | float
    faintness: Floats | float


#: Logistic regression on photographs of textures, each searched for in itself and in the others.
_WEIGHTS = Cues(-3.8, -3.2, -2.0, -1.2, -5.3, 1.0, -3.2, -1.3)
_BIAS = -5.2


def log_odds(model: Model, match: Match, colours: Floats, plane: Plane) -> Floats:
    """That the texture is at each point of the match's grid, with its neighbours heard."""
    cues = find_cues(model, match, colours, plane)
    odds = _BIAS + sum(weight * cue for weight, cue in zip(_WEIGHTS, cues, strict=True))
    odds = np.where(match.registered.contrast > _FLAT, odds, -np.inf)
    costs = np.stack([odds.clip(-_SUREST, _SUREST), np.zeros_like(odds)], axis=-1, dtype=np.float32)
    outline = np.float32(_OUTLINE) * (1 - np.eye(2, dtype=np.float32))
    there = propagation.solve(costs, outline, plane.parity(match.warp.grid)) == 1
    there &= np.isfinite(odds)
    return np.where(there, np.logaddexp(odds, 1), -1).astype(np.float32)


def find_cues(model: Model, match: Match, colours: Floats, plane: Plane) -> Cues:
    registered, own = match.registered, 1.03 - model.fine_similarity**2
    contrast, skewness = pooled(match, registered.contrast), model.registrar.skewness
    skew = abs(pooled(match, registered.skewness, 2) - skewness.mean()) / max(skewness.std(), 0.2)
    return Cues(
        band_mismatch=np.log(1.02 - match.band_similarity**2),
        ring_mismatch=pooled(match, np.log((registered.mismatch + 0.03) / own).clip(-1)),
        own_mismatch=float(np.log(own)),
        skew_mismatch=skew.clip(max=3),
        colour_mismatch=(_colour_distance(model, match, colours, plane, contrast) - 0.2).clip(
            0, 0.6
        ),
        decisiveness=np.log(match.decisiveness.clip(0) + 0.1),
        smallness=(-0.5 - match.warp.values[1]).clip(0, 1),
        faintness=(-1 - np.log(contrast + _FLAT)).clip(0, 2),
    )


def pooled(match: Match, values: Floats, steps: float = 1.2) -> Floats:
    """Local means on the match's grid, in which rings that are cut off count for little."""
    grid, known = match.warp.grid, match.registered.coverage**2 + np.float32(1e-6)
    sigma = steps * grid.step[0]
    return blur(values * known, grid, grid, sigma) / blur(known, grid, grid, sigma)


def _colour_distance(
    model: Model, match: Match, colours: Floats, plane: Plane, contrast: Floats
) -> Floats:
    """From the patch's tint to the image's; 0 if either is grey."""
    example, grid = model.examples[0], match.warp.grid
    if len(colours) == 1 or len(example.colours) == 1:
        return np.zeros(grid.shape, np.float32)
    own = _tint(np.nanmean(example.colours, axis=(1, 2)), np.nanstd(example.plane.pixels))
    means = [blur_known(channel, plane.lattice, grid, grid.step[0]) for channel in colours]
    distance: Floats = np.linalg.norm(_tint(np.stack(means, axis=-1), contrast) - own, axis=-1)
    return np.nan_to_num(distance)


def _tint(colour: Floats, contrast: Floats) -> Floats:
    """The departure from grey, relative to the contrast, so that gain and offset do not matter."""
    chroma = colour - colour.mean(axis=-1, keepdims=True)
    tint: Floats = chroma / (np.linalg.norm(chroma, axis=-1) + contrast + 1e-6)[..., None]
    return tint
