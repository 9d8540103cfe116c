"""Compiling the kernels before they are needed."""

from collections.abc import Iterator

import numpy as np

from .progress import Progress, silent


def compile_kernels(progress: Progress = silent) -> None:
    """Run every engine once on a tiny image: slow after installing, and quick from then on."""
    for fraction in _exercise():
        progress(fraction)


def _exercise() -> Iterator[float]:
    from .estimate import estimate_flow
    from .relax import relax_flow

    rows, cols = np.mgrid[:64, :64]
    stripes = np.sin(rows + cols / 2)
    yield 0.0
    flow = estimate_flow(stripes)
    yield 0.25
    relax_flow(flow).dense()
    yield 0.6
    estimate_flow(stripes, stripes[:40, :40])
    yield 1.0


if __name__ == "__main__":  # the compiler holds the GIL, so a window runs this in another process
    compile_kernels(lambda fraction: print(fraction, flush=True))
