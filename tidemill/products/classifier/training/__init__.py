"""Training a sequence classifier on the user's labelled rows, for `coreml_packages` to convert."""
