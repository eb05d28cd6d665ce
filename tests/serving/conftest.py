import pytest
import queues
from marks import slow

import l2d


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Tests must not change it."""
    runs = tmp_path_factory.mktemp("queue")
    return l2d.train(dataset=queues.review_log(3000), **queues.ROLES, learner="linear", runs=runs)


@pytest.fixture(params=["sqlite", slow("postgresql")])
def store(request, tmp_path):
    with queues.empty_store(request.param, tmp_path) as url:
        yield url
