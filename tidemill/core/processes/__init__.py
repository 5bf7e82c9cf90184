"""Running work in child processes and threads that cannot hang or outlive their parent."""
