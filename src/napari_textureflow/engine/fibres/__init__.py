"""Flow without a patch: fibres and stripes of every size, and shading.

An image passes through the modules in this order:

- `marks` takes out what the instrument added, such as `drawings` and `scan_lines`.
- `bank` filters it in every direction, at sizes an octave apart, and finds the local noise.
- `elements` lists the short pieces of line that stand out from that noise. `tensor` sharpens
  their angles, and `widths` measures across them.
- `fibres` runs those steps, and weighs each element as a vote and as a length.
- `directions` finds the peaks of the votes, in windows that suit the flow.
- `selection` keeps those whose `significance` is beyond chance, and gives them their `sizes`.

`shading` replaces all but `directions`. `measuring` joins the steps and makes the automatic
choices, by the flow's `detail`. Sums of elements over place and direction are made by `histograms`.
"""

from .measuring import prepare

__all__ = ["prepare"]
