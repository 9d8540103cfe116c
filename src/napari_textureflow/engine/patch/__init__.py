"""Flow from an example patch: the local affine warp from the patch to each place of an image.

A window of the image is unwarped (`windows`) and compared with the patch, by its `spectrum` and
with the patch's `places`. `registration` turns that into a better warp, `growth` carries warps from
node to node, starting where the patch was cut (`anchor`), and `fitting` smooths them. `extent`
draws the outline, from the match and the image's `look`. `learning` builds the `model` that they
all use, and `paper` is the alternative method of Tai et al.
"""
