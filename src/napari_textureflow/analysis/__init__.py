"""Numbers from a flow: summaries, distributions, defects, regions and streamlines."""
