"""Comparing the middle of a window with the most similar place in the patch.

Unlike a spectrum, this sees shapes: a head from a tail, light lines from dark ones, and the pose of
a texture that has no direction but repeats itself.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from ...compute.jit import inline, kernel
from ...compute.matrices import (
    ROWS,
    add_products,
    dot,
    entry,
    multiply,
    sweep,
    transposed,
    vectors,
    zero_matrix,
)
from ...compute.simd import LANES, Vector, gather, load, sqrt, store, where, zeros
from ...core.arrays import Floats
from .evidence import Evidence, no_evidence
from .windows import FLAT, SIDE, Windows, X, Y, taper

#: Of the middle of a window, in samples.
RADIUS = SIDE / 3
#: How many principal components of the places are kept.
_COMPONENTS = 48
#: What a place may undergo besides a change of pose: two shifts, and a change of focus.
_NUISANCES = 3
#: The variables of the regression: the mean of window and place, those, the pose, and the gap.
_GRAM = 1 + _NUISANCES + 4 + 1

_INSIDE = np.flatnonzero(taper(RADIUS))
_TAPER = taper(RADIUS)[_INSIDE]
_LENGTH = np.linalg.norm(_TAPER)
_LEVEL = _TAPER / _LENGTH


def middles(windows: Windows) -> tuple[Floats, Floats]:
    """The tapered middle of each window, less its mean, with unit length; and the length it had."""
    blocks = [_middles(windows.samples, at) for at in range(0, len(windows.samples), LANES)]
    seen = np.concatenate([block.T for block in blocks])[: len(windows.samples)]
    return seen[:, :-1], seen[:, -1]


@kernel
def _middles(samples: Floats, first: int) -> Floats:
    """The `middles` of one window in each lane, and after them their lengths."""
    windows, mean = transposed(samples, first), zeros()
    for k in range(len(_INSIDE)):
        mean += load(windows, _INSIDE[k]) * _LEVEL[k] ** 2
    for k in range(len(_INSIDE)):
        store(windows, k, (load(windows, _INSIDE[k]) - mean) * _TAPER[k])
    store(windows, len(_INSIDE), _make_unit(windows[: len(_INSIDE)]))
    return windows[: len(_INSIDE) + 1]


class Places(NamedTuple):
    """The middles of many upright windows of a texture, as principal components."""

    #: ``(components, samples)``.
    basis: Floats
    #: ``(places, components)``, with unit length.
    features: Floats
    #: ``(changes * components, components)``: takes a middle to its derivatives, by the nuisances
    #: and then by the pose.
    derivatives: Floats
    #: The match that the best place reaches by chance, as it does at a wrong turn.
    chance: float

    @classmethod
    def of(cls, windows: Windows, half_turns: bool, chance: float) -> "Places":
        """With `half_turns`, each place is also known upside down."""
        seen, lengths = middles(windows)
        views = [np.s_[:], np.s_[::-1]][: 1 + half_turns]  # reversing a window turns it over
        some = [seen[first::3, view] for first, view in enumerate(views)]
        basis = _principal_components(np.concatenate(some))
        each = [seen @ np.ascontiguousarray(basis[view]) for view in views]
        # Regress the windows on their features. The derivatives are linear in the windows.
        products = sum(
            ((one.T / lengths) @ windows.samples)[:, view]
            for one, view in zip(each, views, strict=True)
        )
        features = np.concatenate(each)
        inverse = np.linalg.pinv(features.T @ features, FLAT, hermitian=True)
        derivatives = _derivative_filters(basis).T @ (inverse @ products).T
        derivatives[_NUISANCES * _COMPONENTS :] *= windows.shown().repeat(_COMPONENTS)[:, None]
        features /= np.linalg.norm(features, axis=1, keepdims=True) + np.float32(1e-9)
        features = np.resize(features, (-(-len(features) // ROWS) * ROWS, _COMPONENTS))
        return cls(basis.T.copy(), features, derivatives.astype(np.float32, "C"), chance)


_NOTHING = np.empty((0, 0), np.float32)
#: While a patch's own warp is being learned, its places are not yet known.
NO_PLACES = Places(_NOTHING, _NOTHING, _NOTHING, 0.0)


@inline
def compare_places(places: Places, windows: Windows) -> tuple[Evidence, Floats]:
    """What each window's best place says, and the contrast of the window's middle.

    The gap between the two is regressed on the derivatives of their mean (Benhimane and Malis,
    2004), so the step changes its sign if they change roles. The place's alone would favour a
    larger size, since enlarging either leaves less in it to disagree.
    """
    found, contrast = no_evidence(len(windows.samples)), windows.contrast.copy()
    n, first = np.int64(_COMPONENTS), _NUISANCES + 1
    seen, mean, work = vectors(n), vectors(n), vectors(len(places.derivatives))
    for at in range(0, len(contrast) if len(places.features) else 0, LANES):
        middles = _middles(windows.samples, at)
        store(contrast, at, load(contrast, at) * load(middles, len(_INSIDE)) / _LENGTH)
        multiply(places.basis, middles[:-1], seen)
        described = _make_unit(seen) ** 2
        best = _best_place(places.features, seen, work)
        for k in range(_COMPONENTS):
            place = gather(places.features, (best, k))
            store(mean, k, load(seen, k) + place)
            store(seen, k, load(seen, k) - place)
        _make_unit(mean)
        multiply(places.derivatives, mean, work)
        gram = zero_matrix(np.int64(_GRAM))
        for k in range(_COMPONENTS):
            nuisances = load(work, k), load(work, n + k), load(work, 2 * n + k)
            turn, size = load(work, 3 * n + k), load(work, 4 * n + k)
            aspect, shear = load(work, 5 * n + k), load(work, 6 * n + k)
            add_products(
                gram, (load(mean, k), *nuisances, turn, size, aspect, shear, load(seen, k))
            )
        for pivot in range(first):
            sweep(gram, pivot, zeros() + 1e-3)  # the ridge drops a shift along plain lines
        left = load(gram, (_GRAM - 1, _GRAM - 1))
        store(found.match, at, described * min(max(1.0 - left / 2.0, 0.0), 1.0) ** 2)
        for row in range(4):
            store(found.gradient, (row, at), load(gram, (_GRAM - 1, first + row)))
            for col in range(4):
                store(found.normal, (row, col, at), entry(gram, first + row, first + col))
    return found, contrast


@inline
def _best_place(features: Floats, seen: Floats, scores: Floats) -> Vector:
    """The number of the place that correlates best with what each lane has seen."""
    best, most = zeros(), zeros() - np.inf
    for first in range(0, len(features), 16 * ROWS):
        some = features[first : first + 16 * ROWS]
        multiply(some, seen, scores)
        for k in range(len(some)):
            best, most = where(load(scores, k) > most, first + k, best), max(most, load(scores, k))
    return best


@inline
def _make_unit(values: Floats) -> Vector:
    """Give each lane unit length, and return the length that it had."""
    length = sqrt(dot(values, values)) + 1e-6
    for k in range(len(values)):
        store(values, k, load(values, k) / length)
    return length


def _principal_components(features: Floats) -> Floats:
    """By two rounds of subspace iteration, which is near enough."""
    basis = np.random.default_rng(0).standard_normal((features.shape[1], _COMPONENTS), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(features.T @ (features @ basis))[0]
    return np.ascontiguousarray(basis)


def _derivative_filters(basis: Floats) -> Floats:
    """``(SIDE**2, changes * components)``: gives how a window's components change as it moves.

    Integrating by parts puts each derivative on the basis, which is smooth and ends at zero.
    """
    filters = np.zeros((basis.shape[1], SIDE * SIDE), np.float32)
    filters[:, _INSIDE] = (basis - np.outer(_LEVEL, _LEVEL @ basis)).T * _TAPER
    waves = (2j * np.pi * fft.fftfreq(SIDE)).astype(np.complex64)
    waves[SIDE // 2] = 0
    slope = fft.ifft(waves[:, None] * fft.fft(np.eye(SIDE, dtype=np.float32), axis=0), axis=0).real

    def right(values: Floats) -> Floats:
        return np.reshape(values.reshape(-1, SIDE) @ slope.T, filters.shape)

    def up(values: Floats) -> Floats:
        return np.reshape(-slope @ values.reshape(-1, SIDE, SIDE), filters.shape)

    nuisances = right(filters), up(filters), right(right(filters)) + up(up(filters))
    aspect, shear = right(filters * X), right(filters * Y)
    turn, size = up(filters * X) - shear, aspect + up(filters * Y)
    return np.concatenate([*nuisances, turn, size, aspect, shear]).T
