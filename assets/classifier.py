"""A text classifier to Core ML packages.

coreml_packages → coreml_packages_release
"""

KINDS = {"coreml_packages": {"pytorch", "coreml"}}
