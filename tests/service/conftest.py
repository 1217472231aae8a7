import pytest

from colike.engine.embedded import Embedded
from colike.service import application
from tests.service.calling import calling


@pytest.fixture
async def call(rec):
    """A caller of a service with no key, on an empty graph."""
    async with calling(application(rec)) as caller:
        yield caller


@pytest.fixture
def engine(backend):
    """The graph behind `rec`, for a test that reaches into the embedded engine."""
    if not isinstance(backend, Embedded):
        pytest.skip("only the embedded engine keeps reads and writes apart like this")
    return backend
