import os

import pytest

from sediment_assets.engine.lakehouse.store import Store
from sediment_resources.settings import Settings
from tests.tables.varied import EXAM, varied_lake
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
        (folder / "exam.txt").write_text(EXAM)
        (ours := folder / "ours.toml").write_text("schema_version = 1\nevaluation.files = ['exam.txt']")
        return {"thorough": lake.build(str(ours)), "sediment-0.6.1": lake.build("sediment-0.6.1")}


@pytest.fixture(params=["thorough", "sediment-0.6.1"])
def varied(request, varied_builds):
    return varied_builds[request.param]
