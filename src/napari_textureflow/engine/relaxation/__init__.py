"""Relaxation of a flow, after Ben-Shahar and Zucker."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ... import angles
from ...arrays import Fields
from ...progress import Progress
from ...settings import Settings


def relaxed_layout(names: Iterable[str], directions: int) -> tuple[tuple[str, ...], int]:
    """The fields and the number of directions that `relax_plane` returns for such an input."""
    return tuple(dict.fromkeys([*names, "kappa_t", "kappa_n", "inferred"])), directions


def halo(settings: Settings, pitch: tuple[float, float]) -> int:
    """How many lattice points around a tile bear on it."""
    return 32


def relax_plane(
    fields: Fields,
    pitch: tuple[float, float],
    periods: Sequence[float],
    settings: Settings,
    progress: Progress,
    on_iteration: Callable[[float], None] | None,
) -> Fields:
    """Add curvatures by equation 3."""
    angle = fields["angle"]
    padded = np.pad(angle, ((0, 0), (1, 1), (1, 1)), mode="edge")
    right = angles.difference(padded[:, 1:-1, 2:], padded[:, 1:-1, :-2], periods[0]) / pitch[1]
    up = angles.difference(padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], periods[0]) / pitch[0]
    curvature = np.nan_to_num(right + 1j * up) * np.pi / 360 * np.exp(-1j * np.radians(angle))
    if on_iteration:
        on_iteration(1.0)
    progress(1.0)
    return fields | {
        "kappa_t": curvature.real.astype(np.float32),
        "kappa_n": curvature.imag.astype(np.float32),
        "inferred": fields.get("inferred", np.zeros(angle.shape, bool)),
    }
