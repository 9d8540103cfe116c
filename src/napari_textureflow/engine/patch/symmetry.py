"""The turn after which a texture looks the same, and the way that it runs."""

import math
from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Floats
from . import bands
from .examples import Example
from .rings import ANGLES, RINGS, TURN, turned

#: Added to every mismatch: even a perfect repeat is sampled a little off.
_SAMPLING_ERROR = 0.02
#: A texture has a head and a tail if it repeats at least this well, and a half turn makes the
#: mismatch this many times larger. Less than that is seen in textures that are lit from one side.
_POLAR_REPEAT, _POLAR_MISMATCH = 0.85, 1.6
#: A shorter period must repeat this well, on larger rings, with at most this much more mismatch.
_LATTICE_REPEAT, _LATTICE_MISMATCH = 0.75, 1.5
_LARGER = 1.4


def self_similarity(examples: Sequence[Example], radius: float, turns: int = ANGLES) -> Array:
    """For each of the rings' turns, how well a place's best match elsewhere correlates with it."""
    random = np.random.default_rng(0)
    features, asked = np.empty((2, 0, RINGS * ANGLES), np.float32)
    positions, origins = np.empty((2, 0), complex)
    for number, example in enumerate(examples):
        places = example.places(radius, max(1200 // len(examples), 200), density=8)
        # Off the grid, or a regular texture could repeat in step with it at one turn alone.
        some = random.choice(places, max(160 // len(examples), 20))
        some += random.uniform(-1, 1, some.shape) * radius * example.scale / 12
        features = np.concatenate([features, example.features(places, radius)])
        asked = np.concatenate([asked, example.features(some, radius)])
        apart = 1e6 * number  # only places in the same example can overlap
        positions = np.append(positions, places @ (1, 1j) / example.scale + apart)
        origins = np.append(origins, some @ (1, 1j) / example.scale + apart)
    distances = abs(origins[:, None] - positions)
    overlap = np.float32(2) * (distances < np.minimum(radius, 0.7 * distances.max(axis=1))[:, None])
    similarity = np.empty(turns)
    for steps in range(turns // 2 + 1):
        correlations = turned(asked, steps) @ features.T - overlap
        similarity[steps] = similarity[-steps] = correlations.max(axis=1).mean()
    return similarity


def find_period(examples: Sequence[Example], radius: float, similarity: Array) -> float:
    """180 degrees, unless the texture clearly repeats sooner or clearly does not."""
    mismatch = 1 + _SAMPLING_ERROR - similarity
    polar = similarity[0] > _POLAR_REPEAT and mismatch[ANGLES // 2] > _POLAR_MISMATCH * mismatch[0]
    shorter = [p for p in ((120,) if polar else (60, 90)) if _repeats(similarity, p)]
    if shorter:
        larger = self_similarity(examples, _LARGER * radius)
        shorter = [p for p in shorter if _repeats(larger, p)]
    return float(shorter[0] if shorter else 360 if polar else 180)


def find_direction(example: Example, energies: Floats, radius: float, period: float) -> float:
    """In radians: along the finer lines of the texture, or along the rows of a grid."""
    lengths = bands.wavelength(np.arange(len(energies)))
    # The energy of the gradient, but not of detail so fine that it may be noise.
    profile = np.maximum(lengths, radius / 4) ** -2 @ energies
    harmonics = np.fft.rfft((profile - profile.min()) ** 2).conj()
    if period in (60, 120):
        direction = float(np.angle(harmonics[3])) / 6
    elif period == 90 or abs(harmonics[2]) > 1.15 * abs(harmonics[1]):
        axes = [_peak(profile, float(np.angle(harmonics[2])) / 4 + k * math.pi / 2) for k in (0, 1)]
        direction = max(axes, key=lambda axis: _continuity(example, axis, radius))
    else:
        direction = float(np.angle(harmonics[1])) / 2
    if period in (120, 360) and _skew(example, direction, radius) < 0:
        direction += math.pi
    return direction


def _repeats(similarity: Array, period: int) -> bool:
    steps = period * ANGLES // 360
    mismatch = 1 + _SAMPLING_ERROR - similarity
    return bool(
        similarity[steps] > _LATTICE_REPEAT
        and mismatch[steps] < _LATTICE_MISMATCH * mismatch[0]
        and mismatch[steps] < mismatch[steps // 2] / _LATTICE_MISMATCH
    )


def _peak(profile: Array, near: float) -> float:
    """The mean direction of the energy close to `near`."""
    offsets = np.exp(2j * (TURN * np.arange(len(profile)) - near))
    weights = (profile - profile.min()) ** 2 * offsets.real.clip(0)
    return near + float(np.angle(weights @ offsets)) / 2


def _continuity(example: Example, direction: float, radius: float) -> float:
    """How alike the texture stays along a direction. Rows run on, where joints are staggered."""
    places = example.places(radius / 3, 500, density=2)
    start = example.features(places, radius / 3)
    total, count = 0.0, 1e-9
    stride = radius * example.scale / 3
    for _ in range(9):
        for half in (0.5, 0.5):
            heading = direction + example.turn_at(places)
            places = places + half * stride * np.column_stack([-np.sin(heading), np.cos(heading)])
        features, coverage = example.space.features(example.poses(places, radius / 3))
        total += float(np.sum(start * features, axis=1)[coverage > 0.9].clip(0).__pow__(2).sum())
        count += np.count_nonzero(coverage > 0.9)
    return total / count


def _skew(example: Example, direction: float, radius: float) -> float:
    """A number whose sign tells a direction from its opposite, alike in every example."""
    at = example.poses(example.places(radius / 2, 500, density=4), radius / 2)
    at[:, 2] += direction
    ring = np.nan_to_num(example.space.sample(at)[:, ANGLES : 2 * ANGLES])
    along, across = (
        float(np.mean((ring[:, steps] - ring[:, steps + ANGLES // 2]) ** 3))
        for steps in (0, ANGLES // 4)
    )
    return max(along, across, key=abs)
