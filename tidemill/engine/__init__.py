"""A user's project: its settings, its graph, and planning, running and cleaning up its builds."""
