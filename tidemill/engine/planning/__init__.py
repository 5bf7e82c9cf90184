"""Working out what a run would do, why and where, without building anything."""
