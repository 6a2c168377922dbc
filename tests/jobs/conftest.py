import pytest

from kgc_jax.cli.main import main
from tests.runs import sentnet


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """A finished SEntNet run with dropout: three epochs of seven steps."""
    workdir = tmp_path_factory.mktemp("runs") / "unbroken [1]"
    assert main(sentnet(workdir)) == 0
    return workdir
