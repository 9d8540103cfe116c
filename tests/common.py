"""What the tests of several areas need: stripes, comparing angles, and changing a flow."""

import dask.array as da
import numba
import numpy as np


def stripes(angle, spacing=9.0, shape=(96, 96), pixel_size=(1.0, 1.0)):
    rows, cols = np.indices(shape)
    turn = np.radians(angle)
    across = rows * pixel_size[0] * np.cos(turn) + cols * pixel_size[1] * np.sin(turn)
    return np.sin(2 * np.pi * across / spacing)


def angle_error(first, second, period=180):
    return abs((np.asarray(first) - second + period / 2) % period - period / 2)


def agreement(first, second, *, degrees=1.0, period=180):
    """The share of points with the same angle, or with no flow in both."""
    first, second = np.asarray(first), np.asarray(second)
    alike = angle_error(first, second, period) < degrees
    return (alike | (np.isnan(first) & np.isnan(second))).mean()


def with_fields(flow, **arrays):
    """The flow with more fields, each spread over the shape that it needs."""
    fields = dict(flow.fields)
    for name, values in arrays.items():
        like = "signal" if name in ("signal", "order_cos", "order_sin") else "angle"
        dtype = {"texture": np.uint8, "inferred": bool}.get(name, np.float32)
        fields[name] = np.broadcast_to(values, fields[like].shape).astype(dtype)
    return flow.replace(fields=fields)


def lazy(flow, chunks=100):
    return flow.replace(fields={name: da.from_array(a, chunks) for name, a in flow.fields.items()})


def compiled(function):
    """Inline functions can be called only from a kernel."""
    return numba.njit(lambda *arguments: function(*arguments))
