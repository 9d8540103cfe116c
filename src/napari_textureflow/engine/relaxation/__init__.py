"""Relaxation of a flow, after Ben-Shahar and Zucker (2003), whose equations are cited by number.

A relaxation labeling network decides which flows there are at each point of a lattice. A right
helicoid, fitted to the measurements of each flow, then gives its angle and both curvatures, free of
the labels' steps. `plane` runs these stages in turn:

1. `measurements` lists the measured directions, in the layout of `slots`.
2. `labelling` runs the `network`, whose labels and weights are in `compatibilities`.
3. `refinement` fits a `helicoid` to each flow, as widely as the noise asks.
4. `ranking` puts the flows back on the lattice.

`strokes` carries a user's correction through its coherent region.
"""

from .plane import HALO, relax_plane, relaxed_names

__all__ = ["HALO", "relax_plane", "relaxed_names"]
