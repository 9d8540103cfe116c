"""Pictures of a flow. They need neither napari nor a display."""
