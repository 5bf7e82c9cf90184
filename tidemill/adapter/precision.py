from tidemill.precision import dtype_name

__all__ = ["dtype_name"]
