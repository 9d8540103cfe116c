"""Rotation and scale from an example patch, after Tai, Brown and Tang (CVPR 2007)."""
