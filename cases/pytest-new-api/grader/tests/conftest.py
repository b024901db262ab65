import pytest
from money import Money


@pytest.fixture
def fiver():
    return Money(500)
