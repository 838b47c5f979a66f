import os

import pytest

from tilecamp.devices.cuda.probe import Card, find_gpu
from tilecamp.workers.pool import Pool

os.environ["TILECAMP_LANG"] = "en"

try:
    from hypothesis import settings
except ImportError:
    pass
else:
    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True, wrapper=True)
def pytest_cmdline_main(config):
    """A run of the whole suite uses two processes. It is not in addopts, which students' runs read too."""
    option = config.option
    whole = not option.file_or_dir and not hasattr(config, "workerinput") and not option.usepdb
    if whole and getattr(option, "numprocesses", 0) is None:
        option.numprocesses, option.dist = 2, "loadfile"
    return (yield)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not isinstance(find_gpu(), Card):
        pytest.skip(f"{item.name} needs a GPU: {find_gpu()}")


@pytest.fixture(scope="session")
def pool():
    """Warm fork servers, confined as they are in grading."""
    with Pool(confined=True) as workers:
        yield workers
