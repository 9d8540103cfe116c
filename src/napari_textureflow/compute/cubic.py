"""The weights of bicubic interpolation, for kernels."""

from .jit import inline


@inline
def cubic(distance: float) -> float:
    """Catmull and Rom's interpolating kernel."""
    d = abs(distance)
    return (1.5 * d - 2.5) * d * d + 1 if d < 1 else ((2.5 - 0.5 * d) * d - 4) * d + 2
