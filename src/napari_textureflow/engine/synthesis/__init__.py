"""Painting an example's texture along a flow, one bent piece at a time."""
