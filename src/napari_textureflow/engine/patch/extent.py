"""Where a texture is: on the surfaces that match it, and on what looks the same beside them.

A window that straddles the texture's edge says nothing, and one in shadow says little. So the match
only picks out surfaces, which show how the texture can look. The image's look then draws the rest.
"""

import math

import numpy as np
from scipy import ndimage

from ...compute.gaussian import local_mean
from ...core.arrays import Array, Floats
from .fitting import Warp
from .look import Look, like_in_look, share
from .matching import Match
from .poses import SIZE, SLIGHT, difference, squared_length
from .registration import NOISE
from .windows import FLAT

#: A match is strong above this share of the patch's own, and a look is alike above it too.
_ENOUGH = 0.6
#: A weak match has half of that.
_WEAK = _ENOUGH / 2
#: Contrast below this share of the texture's own counts against a match.
_FAINT = 0.5
#: The match's share in the evidence beside a surface. The rest is the look's.
_MATCH_SHARE = 0.15
#: The sigmas, in nodes, over which the match is averaged, and then the evidence.
_NARROW, _WIDE = 2, 6
#: Two textures that look alike meet at a step in mismatch, where one that recedes fades gradually.
#: It explains this share of the variance; the second, if the patch itself shows the image's look.
_STEP_SHARE = (0.75, 0.85)
#: And the mismatch is this many times as large beyond it, as in no fold.
_STEP_HEIGHT = 2.5


def find_extent(match: Match, look: Look, largest_scale: float) -> Array:
    """Whether the texture is at each point of the look's grid."""
    grid, anchored = match.warp.grid, match.anchored
    features, weights = (
        look.at(grid, match.warp.planes[SIZE, ..., 0]),
        match.trust + np.float32(FLAT),
    )
    matched = np.minimum(match.likeness / match.own_likeness, match.strict).clip(0, 1)
    typical, sure = ndimage.median_filter(matched, 3 * _NARROW + 1), anchored
    if not anchored.any():  # the best match stands in for the place where the patch was cut
        merit = local_mean(typical * match.contrast**0.25 * weights, grid, grid, look.width / 2)
        sure = _with_any(merit >= np.quantile(merit, 0.9), merit == merit.max())
    matched *= _filled(match, sure)
    nearby = share(matched, weights, features, _NARROW)
    # The less a patch matches itself, the more else it matches, and so the more its look counts.
    support = nearby - (1 - match.own_likeness) * (1 - like_in_look(features, sure)) / 2
    surfaces = _surfaces(match, support, sure, look.width, largest_scale)

    alike = like_in_look(features, sure | surfaces & (nearby > _ENOUGH))
    evidence: Array = np.maximum(alike + _MATCH_SHARE * (nearby - alike), surfaces) - _ENOUGH
    if levels := _step(typical[(alike * weights > _ENOUGH) & ~anchored], bool(anchored.any())):
        # Another texture looks like this one, so the match must tell them apart.
        worse, better = levels
        step = (typical - worse) / (better - worse) - (1 - _ENOUGH)
        # If both match strongly, a surface may have run from one into the other.
        certain = surfaces & (anchored.any() or worse < _ENOUGH)
        np.minimum(evidence, step, out=evidence, where=~certain)
    # The evidence against is bounded as that for is, or every border would recede.
    evidence = share(evidence.clip(_ENOUGH - 1).astype(np.float32), weights, features, _WIDE)
    # A piece that only looks like the texture must also match it weakly, somewhere.
    broad = local_mean(alike * nearby, grid, grid, look.width / 2)
    maps = np.stack([evidence, surfaces | (broad > _WEAK)])
    evidence, borne_out = local_mean(maps, grid, look.grid, grid.step[0] / 2)
    present = _with_any(evidence > 0, borne_out > 0.5)
    # A hole must be clear too: somewhere, it falls short of enough by a third.
    present = ~_with_any(~present, (evidence < -_ENOUGH / 3) | (look.contrast < FLAT))
    return look.outline(present)


def _filled(match: Match, sure: Array) -> Floats:
    """From 0 to 1: whether detail lies on every side of a node, at least half as evenly as usual.

    A lone edge matches lines too. This does not depend on the light, down to a `_FAINT` contrast.
    """
    grid, usual = match.warp.grid, np.median(match.contrast[sure]) + FLAT
    light = local_mean(match.contrast / usual, grid, grid, 1.5 * grid.step[0]).clip(_FAINT)
    enough = light * np.median(match.surrounding[sure]) / 2 + FLAT
    filled: Floats = np.minimum(match.surrounding / enough, 1) ** 2
    return filled


def _surfaces(
    match: Match, support: Floats, sure: Array, width: float, largest_scale: float
) -> Array:
    """The surface that holds the `sure` nodes, and any that matches strongly somewhere.

    A surface reaches as far as a weak match lasts and its warp has no crease: hysteresis, as in
    Canny's edges.
    """
    grid, weak = match.warp.grid, sure | (support > _WEAK) & ~_creases(match.warp)
    # Overlapping windows repeat one chance match, so a strong one must be broad. And a window that
    # is enlarged without limit holds a single edge in the end, which fits any lines.
    strong = local_mean(support, grid, grid, width) > _ENOUGH
    strong &= match.warp.planes[SIZE, ..., 0] <= math.log(largest_scale)
    return _with_any(weak, sure | strong)


def _creases(warp: Warp) -> Array:
    """The nodes whose pose jumps to a neighbour's."""
    poses, creases = warp.poses.reshape(*warp.grid.shape, 4), np.zeros(warp.grid.shape, bool)
    for rows, found in (poses, creases), (poses.swapaxes(0, 1), creases.T):
        jumps = squared_length(difference(rows[1:], rows[:-1])) > (2 * SLIGHT) ** 2
        found[1:] |= jumps
        found[:-1] |= jumps
    return creases


def _step(matches: Floats, anchored: bool) -> tuple[float, float] | None:
    """The means of the worse and the better matches (Otsu), if they are those of two textures."""
    if len(matches) < 2:
        return None
    matches, below = np.sort(matches), np.arange(1.0, len(matches))
    logs = np.log(1 + 2 * NOISE - matches)
    between = np.cumsum(logs - logs.mean())[:-1] ** 2 / (below * below[::-1])
    split = int(between.argmax()) + 1
    height = math.exp(logs[:split].mean() - logs[split:].mean())
    if between.max() <= _STEP_SHARE[anchored] * logs.var() or height < _STEP_HEIGHT:
        return None
    worse, better = float(matches[:split].mean()), float(matches[split:].mean())
    # Beside the patch itself, even its own texture matches worse, in another light or a fold.
    return None if anchored and worse > _WEAK else (worse, better)


def _with_any(region: Array, marks: Array) -> Array:
    """The connected pieces of a region that hold a mark."""
    pieces, count = ndimage.label(region)
    kept = np.zeros(count + 1, bool)
    kept[pieces[marks & region]] = True
    return np.asarray(kept[pieces])
