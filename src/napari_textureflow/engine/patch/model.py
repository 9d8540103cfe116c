"""All that is learned from the examples of one texture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft

from ...core.arrays import Array, Floats
from . import lines, symmetry
from .examples import Example
from .places import NO_PLACES, RADIUS, Places
from .poses import SIZE, similarity, to_matrices
from .registration import NOISE, Registrar
from .spectrum import Spectrum, compare_spectra, spectra
from .straightedge import straightened
from .windows import SIDE, Windows

#: A window spans this many of the wavelength above which this share of the texture's energy lies.
_WAVELENGTHS, _COARSE_SHARE = 3.0, 0.22
#: The most of a patch's width that is read at once. A window takes half, unless it needs more.
WIDEST = 2 / 3
#: How many windows give the spectrum, and how many places are kept.
_WINDOWS, PLACES = 48, 2400
#: A patch is taken to be warped if undoing that leaves at most this share of its mismatch.
_CLEAR_GAIN = 0.88
#: The sigma of the fit to a patch whose lines wander, as a share of a window's width.
_WANDER = 0.2
#: In degrees. No period makes this the same as no turn.
WRONG_TURN = 37.0
#: How many turns a search tries within a half turn.
TURNS = 12


@dataclass(frozen=True, eq=False)
class Model:
    """A texture. Lengths are in the pixels of its first example.

    The upright texture is the first example with its own warp undone, and turned back by `turn`.
    """

    examples: tuple[Example, ...]
    #: How to mix an image's colours into the channel that is matched.
    colour_weights: Floats
    #: Of a window.
    width: float
    #: In radians.
    turn: float
    #: In radians in the first example: the most salient lines, then any second family.
    families: tuple[float, ...]
    #: In degrees, if the user gave them.
    given_period: float | None = None
    given_direction: float | None = None

    @classmethod
    def of(cls, example: Example, colour_weights: Floats, width: float | None = None) -> "Model":
        """The model of one example, which may itself be bent or foreshortened."""
        width = width or _window_width(example)
        families = _families(example, width, 0.0)
        turn = families[0]
        upright = example.under(example.warp.shifted(similarity(turn)))
        unwarped = with_own_warp(upright, width)
        if unwarped is not upright:
            families = _families(unwarped, width, turn)
        return cls((unwarped,), colour_weights, width, turn, families)

    def with_example(self, example: Example) -> "Model":
        """The model with one more example, whose warp is known."""
        scale = math.exp(example.warp.poses[:, SIZE].mean())
        width = max(self.width, round(_window_width(example) / scale, 1))
        return replace(self, examples=(*self.examples, example), width=width)

    @property
    def spacing(self) -> float:
        """Of a window's samples."""
        return self.width / SIDE

    @property
    def radius(self) -> float:
        """Of the middle of a window, which is compared with places in the patch."""
        return RADIUS * self.spacing

    @cached_property
    def period(self) -> float:
        """The turn, in degrees, after which the texture looks the same."""
        return self.given_period or symmetry.find_period(self._self_mismatch, self._spectrum_match)

    @cached_property
    def direction(self) -> float:
        """The way that the texture runs in the first example, in degrees."""
        direction = self.given_direction
        if direction is None:
            direction = round(math.degrees(self.families[0]), 2)
            along = to_matrices(similarity(self.families[0] - self.turn))
            if self.period in (120, 360) and lines.head_is_behind(self._windows_under(along)):
                direction += 180
        return direction % self.period % self.period

    @cached_property
    def cross_direction(self) -> float | None:
        """In degrees: of the two families of lines, the one further from `direction`, if any."""
        if len(self.families) < 2:
            return None
        own = math.radians(self.direction)
        return math.degrees(max(self.families, key=lambda turn: abs(math.sin(turn - own))))

    @cached_property
    def spectrum(self) -> Spectrum:
        return _spectrum(self._windows_under)

    @cached_property
    def turned_spectra(self) -> Floats:
        """``(TURNS, frequencies)``: the mean spectrum at each turn, less its mean."""
        matrices = to_matrices(similarity(-np.pi / TURNS * np.arange(TURNS)))
        means = np.array([spectra(self._windows_under(one)).mean(axis=0) for one in matrices])
        centred: Floats = means - means.mean()
        return centred

    @cached_property
    def places(self) -> Places:
        half_turns = 180 % self.period == 0
        windows = _reader(self.examples, self.width, PLACES // (1 + half_turns), self.radius)
        return Places.of(windows(np.eye(2)), half_turns, 1 - self._self_mismatch(WRONG_TURN))

    @cached_property
    def own_matches(self) -> Array:
        """How well the patch matches itself, as in `Registered.matches`."""
        return np.array([self._spectrum_match(0), 1 - self._self_mismatch(0)])

    def _spectrum_match(self, degrees: float) -> float:
        """Of the patch's own windows, turned."""
        windows = self._windows_under(to_matrices(similarity(math.radians(degrees))))
        return float(compare_spectra(self.spectrum, windows)[0].match.mean())

    @cached_property
    def _windows_under(self) -> Callable[[Array], Windows]:
        return _reader(self.examples, self.width, _WINDOWS, self.width / 2)

    @cached_property
    def _self_mismatch(self) -> Callable[[float], float]:
        return symmetry.self_mismatch(self.examples, self.spacing)

    def __getstate__(self) -> dict[str, object]:
        """Functions cannot be pickled, and are made again when they are needed."""
        return {name: value for name, value in vars(self).items() if not callable(value)}


def _reader(
    examples: Sequence[Example], width: float, count: int, radius: float
) -> Callable[[Array], Windows]:
    """A function that gives about `count` upright windows, each read through a further matrix."""
    spots = [one.spots(radius, max(count // len(examples), 16)) for one in examples]

    def windows_under(matrix: Array) -> Windows:
        each = (
            one.windows(at, width / SIDE, matrix) for one, at in zip(examples, spots, strict=True)
        )
        return Windows(*map(np.concatenate, zip(*each, strict=True)))

    return windows_under


def _spectrum(windows_under: Callable[[Array], Windows]) -> Spectrum:
    return Spectrum.of(lambda pose: windows_under(to_matrices(pose)))


def _families(example: Example, width: float, turn: float) -> tuple[float, ...]:
    """The directions of an example's lines, where its warp turns by `turn` on the whole."""
    # Sharp edges are told from slow waves by looking more closely across the lines than along them.
    closer = min(max(0.5, 0.8 * SIDE / width), 1)
    windows_under = _reader([example], closer * width, _WINDOWS // 2, width / 2)
    found = lines.find_lines(lambda turning: windows_under(turning @ np.diag([1 / closer, 1])))
    if len(found) > 1:  # lines that cross break each other's edges
        found = [straightened(example, width, one) for one in found]
    return tuple((turn + one) % math.pi for one in found)


def with_own_warp(example: Example, width: float) -> Example:
    """The example with its own warp known, or the very same if it shows none.

    Its windows are registered with their mean spectrum, which is then learned again through the
    warp that they give. The mean pose stays. A warp that changes steadily is tried first, and then
    one that wanders.
    """
    grid, chosen, positions, start = example.spots(RADIUS * width / SIDE, 2 * _WINDOWS)

    def registrar(one: Example) -> Registrar:
        spectrum = _spectrum(_reader([one], width, _WINDOWS, width / 2))
        return Registrar(one.space, width / SIDE, spectrum, NO_PLACES)

    def refitted(one: Example, poses: Array, weights: Array, sigma: float) -> Example:
        warp = one.warp.on(grid)
        everywhere, trust = warp.poses, np.zeros_like(warp.poses)
        everywhere[chosen], trust[chosen] = poses, weights
        warp = warp.fitted(everywhere, trust, [sigma])
        return one.under(warp.shifted((start - warp.poses[chosen]).mean(axis=0)))

    best = example
    least = registrar(best).register(positions, start)
    for sigma in (max(grid.shape) / 2, _WANDER * width / grid.step[0]):
        trial, found = best, least
        for _ in range(3):
            trial = refitted(trial, found.poses, found.weights, sigma)
            measuring = registrar(trial)
            found = measuring.register(positions, trial.warp.poses[chosen])
            left = np.mean(1 + NOISE - found.matches[:, 0]) / np.mean(
                1 + NOISE - least.matches[:, 0]
            )
            if left > _CLEAR_GAIN ** (1 / 4):  # not on its way to a clear gain
                break
            found = found._replace(poses=measuring.register(positions, found.poses).poses)
        if left < _CLEAR_GAIN:
            best, least = trial, found
    return best


def _window_width(example: Example) -> float:
    """In the example's pixels: at least one to a sample, unless the patch is narrow."""
    fitting = max(example.side / 2, min(SIDE / 2, 0.9 * example.side))
    return round(min(max(_WAVELENGTHS * _coarse_wavelength(example), SIDE), fitting), 1)


def _coarse_wavelength(example: Example) -> float:
    """In pixels. What does not fit in the example twice is shading."""
    pixels = example.plane.pixels
    down, across = (np.sqrt(np.hanning(side + 2)[1:-1]) for side in pixels.shape)
    tapered = np.nan_to_num(pixels - np.nanmean(pixels)) * np.outer(down, across).astype(np.float32)
    shape = [fft.next_fast_len(2 * side) for side in pixels.shape]
    power = abs(fft.rfft2(tapered, shape)) ** 2
    power[:, 0] /= 2  # this column alone holds each frequency and its opposite
    cycles = np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])) * example.side
    energy, edges = np.histogram(cycles, np.geomspace(2, example.side, 128), weights=power)
    shares = np.cumsum([0, *energy]) / (energy.sum() + 1e-30)
    return example.side / float(np.interp(_COARSE_SHARE, shares, edges))
