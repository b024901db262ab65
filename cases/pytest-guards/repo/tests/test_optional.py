import pytest

plotting = pytest.importorskip("a_library_that_is_not_installed")


def test_chart():
    assert plotting.chart([1])
