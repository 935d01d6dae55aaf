"""The `SEDIMENT_*` variables that only `environment.yaml` repeats."""

from pydantic_settings import BaseSettings

from sediment_resources.settings import Settings


class Frameworks(BaseSettings):
    model_config = Settings.model_config

    openenv_image: str = ""
    openenv_package: str = ""
    nemo_gym_resources_server: str = ""
    nemo_gym_config: str = ""
