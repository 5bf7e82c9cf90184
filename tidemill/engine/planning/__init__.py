"""What a run would do, why and where, worked out without building anything."""
