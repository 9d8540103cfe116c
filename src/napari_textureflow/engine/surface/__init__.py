"""The surface that a texture lies on: where each pixel is on the flat texture.

`integration` combs a flow's warps and integrates them over a `mesh`, into a `chart`. `locking`
removes its drift by the phase of the texture's own `waves`, and tries whether it is a `plane`.
`resampling` carries images through the chart, either way. `matte` finds the surface's outline, and
`shading` the light that falls on it.

Places are (row, column), on the image and on the flat texture alike.
"""
