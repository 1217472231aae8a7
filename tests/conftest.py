from pathlib import Path

import pytest
from hypothesis import settings

from colike.engine.embedded import Embedded
from tests.support import emptied

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
async def backend(tmp_path_factory):
    """One real Gremlin Server for the run."""
    engine = await Embedded.open(tmp_path_factory.mktemp("data"))
    yield engine
    await engine.close()


@pytest.fixture
async def rec(backend):
    """A recommender on an empty graph."""
    return await emptied(backend)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data is not beside this checkout")
    return folder
