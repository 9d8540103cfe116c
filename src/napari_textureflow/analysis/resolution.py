"""How finely a flow was really measured, whatever lattice it is on now."""

from ..flow import Flow


def measuring_step(flow: Flow) -> float:
    """The distance between the points that were measured, in pixels."""
    return max(flow.step, flow.settings.converted("pixels", flow.pixel_length).step or 0)


def strides(flow: Flow, length: float) -> tuple[int, int]:
    """How many rows and columns of points come nearest to a length in pixels."""
    down, across = (max(round(length / pitch), 1) for pitch in flow.pitch)
    return down, across


def at_measuring_step(flow: Flow) -> Flow:
    """The flow without the points that `Flow.dense` put between the measured ones."""
    down, across = strides(flow, measuring_step(flow))
    rows, cols = flow.lattice.shape
    return flow.crop(
        slice((rows - 1) % down // 2, None, down), slice((cols - 1) % across // 2, None, across)
    )
