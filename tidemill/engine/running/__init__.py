"""What a run does for each step, and the records that it leaves."""
