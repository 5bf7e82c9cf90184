"""Running a step (reusing or building, judging and releasing it), and the records that a run leaves."""
