"""Every test that takes `desk` runs with both kinds of action, and in each way to run a graph."""

import pytest

from tests.subgoals.desk import Desk


@pytest.fixture(params=["tools-invoke", "specs-ainvoke", "tools-resumed", "specs-resumed"])
def desk(request):
    return Desk(*request.param.split("-"))
