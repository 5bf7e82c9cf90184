"""The project's settings as a whole: every table, their validation, and the migration of old names."""
