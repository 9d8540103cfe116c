"""Flow without a patch: fibres and stripes of every size, and shading.

An image passes through the modules in this order:

- `marks` takes out what the instrument added.
- `bank` filters it in every direction, at sizes an octave apart, and finds the local noise.
- `elements` lists the short pieces of line that stand out from that noise. `tensor` sharpens
  their angles, and `widths` measures across them.
- `significance` decides where, and in which directions, there are more of them than chance gives.
- `directions` averages their angles over windows that suit the flow.
- `fibres` joins these steps, and counts the elements by their length.

`shading` replaces all but `directions`. `measuring` makes the automatic choices, by the flow's
`detail`. Sums of elements over place and direction are made by `histograms`.
"""

from .measuring import prepare

__all__ = ["prepare"]
