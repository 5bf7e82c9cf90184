import pytest

from tidemill.core.gates import at_least, at_most


@pytest.mark.parametrize(
    ("held_to", "figure", "threshold", "status"),
    [
        (at_least, 6 / 24 - 2 / 10, 0.05, "passed"),
        (at_least, 0.049999, 0.05, "failed"),
        (at_least, None, 0.05, "failed"),
        (at_most, 0.1 + 0.2, 0.3, "passed"),
        (at_most, 0.300001, 0.3, "failed"),
        (at_most, 1e-300, 0, "failed"),
        (at_most, float("nan"), 0.3, "failed"),
    ],
)
def test_a_figure_on_its_threshold_passes_and_one_beyond_it_does_not(held_to, figure, threshold, status):
    assert held_to("it", figure, threshold).status == status
