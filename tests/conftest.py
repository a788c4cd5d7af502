import pytest
from cohorts import simulated
from hypothesis import settings

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("quick")


@pytest.fixture
def cohort():
    return simulated()
