"""Having a language model, on a server or in the worker, write study material."""
