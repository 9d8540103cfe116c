name: napari-textureflow
display_name: Texture Flow
