"""The napari plugin. Only this package imports napari, magicgui or Qt."""
