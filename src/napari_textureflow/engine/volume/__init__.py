"""Directions of fibres, and normals of sheets, in three dimensions. See docs/volumes.md."""
