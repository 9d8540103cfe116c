"""How a study was measured and compared, in sentences for a paper's methods."""

from collections import Counter
from collections.abc import Sequence

from ..analysis.compare import Observations
from ..core.geometry import PIXEL
from ..core.settings import RELAXATION, SUM, Settings
from ..io.header import Header
from .origin import RELEASE

_SPOKEN = ("channel", "lengths_in", "mode", "structure")


def methods(headers: Sequence[Header], compared: Sequence[Observations]) -> str:
    """A sentence for each way in which flows were made, and those on the comparisons."""
    ways = Counter(map(_measurement, headers))
    sentences = [
        f"In {count} image{'s' * (count > 1)}, {way}." for way, count in ways.most_common()
    ]
    sentences.append(f"The analysis used napari-textureflow {RELEASE[0]}.")
    if compared and len(compared[0].conditions) > 1:
        sentences += _statistics(compared)
    return " ".join(sentences)


def _measurement(header: Header) -> str:
    settings = header.settings
    subject = "the orientation of fibres" if settings.mode == "fibres" else "the flow of shading"
    if "scale" in header.fields:
        subject = "the flow of the texture in an example patch"
    if is_volume := header.geometry.is_volume:
        subject = f"the orientation of {settings.structure} in three dimensions"
    channel = (
        "the sum of the channels" if settings.channel == SUM else f"channel {settings.channel}"
    )
    channel = "" if settings.channel is None else f" in {channel}"
    unit = header.unit if settings.lengths_in == "physical" else "px"
    details = [
        f"{name.replace('_', ' ')} {_value(value)}" + f" {unit}" * (name in settings.lengths)
        for name, value in settings
        if value != Settings.model_fields[name].default
        and name not in _SPOKEN
        and (header.relaxed or name not in RELAXATION)
    ]
    if header.unit != PIXEL:
        sides = [*map(_value, header.pixel_size)]
        size = " by ".join(sides) if len(set(sides)) > 1 else sides[0]
        details.insert(0, f"{'voxel' if is_volume else 'pixel'} size {size} {header.unit}")
    listed = "; ".join(filter(None, [", ".join(details), "other settings at their defaults"]))
    refinement = "a robust fit to its neighbours" if is_volume else "relaxation labelling"
    relaxed = f", and refined by {refinement}" * header.relaxed
    corrected = ", with corrections by hand" * ("corrected" in header.fields)
    return f"{subject} was measured{channel}{relaxed} ({listed}){corrected}"


def _statistics(compared: Sequence[Observations]) -> list[str]:
    per = compared[0].per
    further = f" and then over each {per}" * (per != "image")
    sentences = [
        f"Values were averaged over each image{further}, and conditions were compared by Welch's "
        f"two-sided t-test, with each {per} as one observation."
    ]
    if any(one.is_weighted for one in compared):
        sentences.append("In an image's mean order, regions were weighted by their total signal.")
    if any(one.is_circular for one in compared):
        sentences.append(
            "Directions were averaged as circular data, with standard errors by the delta method."
        )
    if len(compared[0].conditions) > 2:
        sentences.append("P-values were adjusted for the pairs of conditions by Holm's method.")
    return sentences


def _value(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
