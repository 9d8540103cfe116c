"""Compiling in the background, so that neither a run nor the main thread has to."""

import threading
from functools import cache

from napari.layers import Shapes

from ...core.units import unit_registry
from ...warmup import compile_kernels
from .jobs import eager_switching


class Compilation(threading.Thread):
    """Compiles the kernels after installing; from then on it only loads them."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        #: Set once a Shapes layer can be made without compiling.
        self.shapes_ready = threading.Event()

    def run(self) -> None:
        with eager_switching():
            try:
                compile_shapes()
            finally:
                self.shapes_ready.set()
            compile_kernels()
            _load_libraries()


def compile_shapes() -> None:
    """Compile the kernels that napari needs for its first Shapes layer.

    The main thread would wait for that, and for numba's lock while ours compile.
    """
    Shapes().add_polygons([[0, 0], [0, 9], [3, 3], [9, 0]])


def _load_libraries() -> None:
    """Load what a panel opens without, and the main thread would later wait for."""
    import dask.array as da
    import matplotlib.figure  # noqa: F401

    da.zeros(1).compute()  # Dask looks for its schedulers only now


@cache
def start_compiling() -> Compilation:
    """The one compilation that all panels share."""
    unit_registry()  # loaded here, since napari would use it half loaded
    compilation = Compilation()
    compilation.start()
    return compilation
