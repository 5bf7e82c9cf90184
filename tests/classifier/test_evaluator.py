"""The MIL evaluator, against Apple's own reference code for each operation."""

import coremltools as ct
import numpy as np
import pytest
import torch
from coremltools.converters.mil import Builder as mb

from tidemill.classifier.evaluator import Evaluator
from tidemill.classifier.operations import OPERATIONS
from tidemill.core.errors import TidemillError

_random = np.random.default_rng(0)


def floats(*shape):
    return _random.normal(size=shape).astype(np.float32)


X, Y, POSITIVE = floats(2, 3, 4), floats(3, 4), np.abs(floats(2, 3, 4)) + 0.1
_COMPARISONS = ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal")
CASES = [
    *((name, {"x": X}) for name in "abs erf exp identity relu sigmoid square tanh".split()),  # noqa: SIM905
    *((name, {"x": X, "y": Y}) for name in ("add", "sub", "mul", "real_div", "maximum", "minimum")),
    *((name, {"x": X.round(), "y": Y.round()}) for name in _COMPARISONS),
    *((name, {"x": X > 0, "y": Y > 0}) for name in ("logical_and", "logical_or")),
    *((name, {"x": X, "axes": [0, -1], "keep_dims": True}) for name in ("reduce_max", "reduce_mean", "reduce_sum")),
    *(("gelu", {"x": X, "mode": mode}) for mode in ("EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION")),
    ("concat", {"values": (X, POSITIVE), "axis": -2}),
    ("cast", {"x": X, "dtype": "fp32"}),
    ("clip", {"x": X, "alpha": -0.5, "beta": 0.25}),
    ("cumsum", {"x": X, "axis": 1}),
    ("expand_dims", {"x": Y, "axes": [-1, 1]}),
    ("gather", {"x": X, "indices": [[2, 0], [1, 1]], "axis": 1}),
    ("gather_along_axis", {"x": Y, "indices": [[3, 0], [1, 1], [0, 2]], "axis": 1}),
    ("layer_norm", {"x": X, "axes": [-1], "gamma": floats(4), "beta": floats(4), "epsilon": 0.1}),
    ("linear", {"x": X, "weight": floats(5, 4), "bias": floats(5)}),
    ("logical_not", {"x": X > 0}),
    ("matmul", {"x": X, "y": POSITIVE, "transpose_y": True}),
    ("matmul", {"x": X, "y": POSITIVE, "transpose_x": True}),
    ("pad", {"x": X, "pad": [0, 1, 2, 0], "mode": "constant", "constant_val": 3.0}),
    ("pow", {"x": POSITIVE, "y": Y}),
    ("reduce_sum", {"x": X}),
    ("reshape", {"x": X, "shape": [0, -1, 2]}),
    ("rsqrt", {"x": POSITIVE, "epsilon": 1e-12}),
    ("select", {"cond": X > 0, "a": X, "b": Y}),
    ("slice_by_index", {"x": X, "begin": [1, 0, 1], "end": [2, 0, -1], "end_mask": [False, True, False]}),
    (
        "slice_by_index",
        {"x": X, "begin": [0, 2, 0], "end": [2, 3, 4], "stride": [1, 1, 2], "squeeze_mask": [False, True, False]},
    ),
    ("softmax", {"x": X, "axis": 1}),
    ("split", {"x": X, "axis": -1, "num_splits": 2}),
    ("split", {"x": X, "axis": 1, "split_sizes": [1, 2]}),
    ("sqrt", {"x": POSITIVE}),
    ("squeeze", {"x": floats(1, 3, 1), "axes": [-1]}),
    ("stack", {"values": (X, POSITIVE), "axis": 1}),
    ("tile", {"x": Y, "reps": [2, 3]}),
    ("transpose", {"x": X, "perm": [-1, 0, 1]}),
]


def saved(tmp_path, body, precision=ct.precision.FLOAT16):
    program = mb.program([mb.TensorSpec((1, 4))], opset_version=ct.target.iOS17)(body)
    options = {"compute_precision": precision, "minimum_deployment_target": ct.target.iOS17, "skip_model_load": True}
    ct.convert(program, **options).save(str(tmp_path / "one.mlpackage"))
    return tmp_path / "one.mlpackage"


def run(package, values):
    return next(iter(Evaluator(package)({"x": np.array([values], np.float32)}).values()))[0]


def test_every_operation_has_a_case():
    # Apple has no reference code for these two; test_convert.py runs models that use them.
    assert {name for name, _ in CASES} == set(OPERATIONS) - {"conv", "silu"}


@pytest.mark.parametrize(("name", "arguments"), CASES, ids=[name for name, _ in CASES])
def test_an_operation_gives_what_apples_reference_gives(name, arguments):
    built = []

    @mb.program([mb.TensorSpec((1,))], opset_version=ct.target.iOS17)
    def _(x):
        result = getattr(mb, name)(**arguments)
        built.append((result[0] if isinstance(result, list | tuple) else result).op)
        return x

    def value(source):
        if isinstance(source, list | tuple):
            return [value(each) for each in source]
        tensor = source.val if isinstance(source.val, str) else torch.tensor(np.array(source.val))
        return tensor.long() if getattr(tensor, "dtype", None) == torch.int32 else tensor

    ours = OPERATIONS[name](**{key: value(source) for key, source in built[0].inputs.items()})

    for result, expected in zip(ours if isinstance(ours, tuple) else [ours], built[0].outputs, strict=True):
        assert result.shape == expected.shape
        np.testing.assert_allclose(result, expected.val, rtol=1e-5, atol=1e-5)


def test_an_unknown_operation_is_an_error_that_names_it(tmp_path):
    with pytest.raises(TidemillError, match="does not know: atan"):
        Evaluator(saved(tmp_path, lambda x: mb.atan(x=x)))


def test_fp16_rounds_and_overflows_between_operations(tmp_path):
    def square(x):
        return mb.sub(x=mb.mul(x=x, y=x), y=1.0)

    assert run(saved(tmp_path, square), [300, 47, 2, 1]).tolist() == [np.inf, 2208, 3, 0]
    assert run(saved(tmp_path, square), [50, 47, 2, 1])[0] == 2500
    assert run(saved(tmp_path, square, ct.precision.FLOAT32), [300, 50, 2, 1]).tolist() == [89999, 2499, 3, 0]


def test_a_layer_norm_accumulates_in_float32(tmp_path):
    package = saved(tmp_path, lambda x: mb.layer_norm(x=x, axes=[-1]))

    np.testing.assert_allclose(run(package, [600, -600, 600, -600]), [1, -1, 1, -1], atol=1e-3)


def test_an_overflow_that_a_later_operation_hides_is_found(tmp_path):
    package = saved(tmp_path, lambda x: mb.tanh(x=mb.exp(x=x)))

    assert np.isfinite(run(package, [20, 0, 0, 0])).all()
    assert Evaluator(package).first_overflow({"x": np.array([[20, 0, 0, 0]], np.float32)}) == "exp"
    assert Evaluator(package).first_overflow({"x": np.ones((1, 4), np.float32)}) is None
