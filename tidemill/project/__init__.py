"""A user's project: its settings, its state under `TIDEMILL_HOME`, and the runs that change it."""
