import os

import pytest

from sediment_assets.engine.lakehouse.store import Store
from sediment_resources.settings import Settings
from tests.tables.varied import varied_lake
from tests.tables.work import code, edit, work  # noqa: F401


@pytest.fixture(scope="session")
def varied_builds(tmp_path_factory):
    """By policy, a build of one synthetic organisation. It is made before `isolated` hides the machine's settings."""
    folder = tmp_path_factory.mktemp("varied")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("SEDIMENT_", "AWS_", "GIT_CONFIG_"))]:
            patch.delenv(name)
        patch.chdir(folder)
        lake = varied_lake(folder / "org", Store(Settings(lakehouse=str(folder / "lakehouse"), allowed_clone_hosts=[])))
        return {policy: lake.build(policy) for policy in ("thorough", "sediment-0.6.1")}


@pytest.fixture(params=["thorough", "sediment-0.6.1"])
def varied(request, varied_builds):
    return varied_builds[request.param]
