"""Seeded images whose flow is known, for trying the plugin and for benchmarks."""

from .cloth import draped_cloth
from .film import moving_defects
from .patterns import TEXTURES
from .sample import Sample
from .strands import crossing_fibres, fibres
from .study import write_study
from .surfaces import shaded_object
from .textures import brick, textured, tiled_fan, woven_spiral
from .volume import VolumeSample, wound_tube

__all__ = [
    "TEXTURES",
    "Sample",
    "VolumeSample",
    "brick",
    "crossing_fibres",
    "draped_cloth",
    "fibres",
    "moving_defects",
    "shaded_object",
    "textured",
    "tiled_fan",
    "wound_tube",
    "woven_spiral",
    "write_study",
]
