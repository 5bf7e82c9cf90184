"""A text classifier to Core ML packages.

trained_classifier → coreml_packages → coreml_packages_release
"""

KINDS = {"trained_classifier": {"pytorch", "onnx"}, "coreml_packages": {"pytorch", "coreml"}}
