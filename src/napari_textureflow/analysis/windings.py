"""Where the phase of one frame winds around a point, seen at a given radius."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi
from scipy import sparse

from ..core import angles
from ..core.arrays import Array
from ..core.flow import Flow
from .cores import fit_cores
from .resolution import detail_size
from .weights import Weights, flow_period

#: The phase is smoothed over this share of the radius, as a Gaussian's sigma.
_SMOOTHING = 0.3
#: A loop must have signal, and one of twice its radius flow, along this share of it.
_LEAST_COVER = 0.7
#: Where the flow is porous or the core is broad, a loop widens by these factors.
_WIDENINGS = np.array([1, 2, 4])
#: An estimate's order is blurred by about `detail_size`. Unsharp masking separates close pairs.
_SHARPENING = 1.5
#: How well a loop must match an ideal defect, and by how much better than the opposite charge:
#: the two sides of a straight right-angled kink match both alike.
_LEAST_FIT = 0.55
_LEAST_LEAD = 0.2
#: Noise splits a whorl into halves. Zeros of one sign are one defect within this many radii.
_SPLIT_CORE = 2.5
_LOOP = np.linspace(0, 2 * np.pi, 48, endpoint=False)


class Defects(NamedTuple):
    """The defects of one frame, with an entry of each array for each."""

    #: Fractional rows and columns of the lattice.
    places: Array
    #: Turns of the phase, counter-clockwise.
    windings: Array
    #: Its length is the fit to an ideal defect, and its angle the phase on the +x side.
    match: Array


class DefectFinder:
    """Finds the zeros of one frame's mean phasors, at any radius. The frame is in memory.

    They are those of the measured directions, or, in a flow of format version 1, those from
    before the window.
    """

    def __init__(self, flow: Flow) -> None:
        self.flow, self.period, self._pitch = flow, flow_period(flow), np.array(flow.pitch)
        self._weights = weights = Weights(flow, self.period)
        if weights.is_counted:  # fibres are counted one by one, so the count has gaps
            self._phasors = np.nan_to_num(weights.director)
        else:
            self._phasors = weights.order / np.where(weights.mass > 0, weights.mass, 1)
        self._signal = _Support(self._phasors != 0, self._pitch)
        if "order_cos" in flow.fields:
            blurred = ndi.gaussian_filter(self._phasors, detail_size(flow) / self._pitch)
            self._phasors += _SHARPENING * (self._phasors - blurred) * (self._phasors != 0)
        self._flowing = _Support(weights.has_flow, self._pitch)

    def defects(self, radius: float) -> Defects:
        """The zeros of the smoothed phasors that a loop of this radius, in pixels, confirms."""
        places, windings = _zeros(self._smoothed(_SMOOTHING * radius))
        depths = self._signal.depth(places)
        places, windings = _merge(places * self._pitch, windings, radius, depths)
        # The middle of a group may lie on a zero that was out of reach of its members.
        places, windings = _merge(places, windings, radius, np.zeros(len(places)), 1)
        places = places / self._pitch
        loops, in_signal = self._signal.loops(places, radius)
        _, in_flow = self._flowing.loops(places, 2 * radius)
        phasors = _sample(self._phasors, loops)
        phasors /= np.maximum(abs(phasors).sum(axis=2, keepdims=True), 1e-30)
        ideal = np.exp(1j * windings[:, None, None] * _LOOP)
        match, opposite = (phasors * ideal.conj()).sum(axis=2), (phasors * ideal).sum(axis=2)
        fits = in_signal & (abs(match) >= np.maximum(_LEAST_FIT, abs(opposite) + _LEAST_LEAD))
        real = np.flatnonzero(fits.any(axis=1) & in_flow.any(axis=1))
        return Defects(places[real], windings[real], match[real, fits[real].argmax(axis=1)])

    def centres(self, defects: Defects, radius: float) -> Array:
        """The places of defects, moved to where the measured angles around them point."""
        phasors = np.nan_to_num(self._weights.director)
        reach = max(3 * detail_size(self.flow), radius) + self._signal.depth(defects.places)
        return fit_cores(phasors, defects.places, defects.windings, reach[:, None] / self._pitch)

    def _smoothed(self, sigma: float) -> Array:
        """The blurred phasors, plus ever wider and fainter blurs that fill their holes."""
        smooth: Array = ndi.gaussian_filter(self._phasors, sigma / self._pitch, mode="constant")
        wider = smooth
        for octave in range(1, math.ceil(math.log2(max(self._signal.deepest / sigma, 1))) + 1):
            sizes = 2 * np.ceil(sigma * 2**octave / self._pitch).astype(int) + 1
            wider = ndi.uniform_filter(wider, sizes, mode="constant")
            smooth = smooth + wider * 0.03**octave
        return smooth


class _Support:
    """A mask of points, and the depth of its holes: the distance to its nearest point."""

    def __init__(self, covered: Array, pitch: Array) -> None:
        self._covered, self._pitch = covered.astype(np.float32), pitch
        self._depths = ndi.distance_transform_edt(~covered, sampling=pitch) * covered.any()
        self.deepest = float(self._depths.max())

    def depth(self, places: Array) -> Array:
        return _sample(self._depths, places.T)

    def loops(self, places: Array, radius: float) -> tuple[Array, Array]:
        """Circles around each place, ``(2, places, widenings, points)``, and which are covered."""
        radii = radius * _WIDENINGS + self.depth(places)[:, None]
        around = angles.to_vector(np.degrees(_LOOP)) / self._pitch
        circles = places.T[..., None, None] + radii[..., None] * around.T[:, None, None]
        return circles, _sample(self._covered, circles).mean(axis=2) >= _LEAST_COVER


def _sample(plane: Array, places: Array) -> Array:
    values: Array = ndi.map_coordinates(plane, places, order=1, mode="grid-constant")
    return values


def _zeros(field: Array) -> tuple[Array, Array]:
    """The places and windings of a complex field's zeros, between each four neighbours."""
    phase = np.angle(field) / (2 * np.pi)
    down, right = (angles.difference(np.diff(phase, axis=axis), 0, 1) for axis in (0, 1))
    windings = np.rint(np.diff(right, axis=0) - np.diff(down, axis=1)).astype(int)
    row, col = np.nonzero(windings)
    corners = np.stack([field[row + r, col + c] for r in (0, 1) for c in (0, 1)])
    # The zero of the plane through the four corners, by Cramer's rule.
    centre, by_row, by_col = np.array([[0.5] * 4, [-1, -1, 1, 1], [-1, 1, -1, 1]]) @ corners / 2
    determinant = (by_row * by_col.conj()).imag
    shift = np.imag([centre.conj() * by_col, by_row.conj() * centre])
    shift /= np.where(determinant == 0, np.inf, determinant)
    return np.column_stack([row, col]) + 0.5 + shift.T.clip(-0.5, 0.5), windings[row, col]


def _merge(
    places: Array, windings: Array, radius: float, depths: Array, alike: float = _SPLIT_CORE
) -> tuple[Array, Array]:
    """Add up zeros that are close or share a hole. The sum lies amid those of its own sign."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    count = len(places)
    if count < 2:
        return places, windings
    distances, neighbours = KDTree(places).query(places, k=min(count, 4))
    reach = np.where(windings[:, None] * windings[neighbours] > 0, alike * radius, radius)
    first, rank = np.nonzero(distances < reach + depths[:, None] + depths[neighbours])
    links = sparse.coo_array((rank, (first, neighbours[first, rank])), shape=(count, count))
    _, group = connected_components(links, directed=False)
    net = np.bincount(group, windings).astype(int)
    own_sign = windings * net[group] > 0
    sums = np.column_stack([np.bincount(group, own_sign * one) for one in places.T])
    return sums[net != 0] / np.bincount(group, own_sign)[net != 0, None], net[net != 0]
