"""The `SEDIMENT_*` variables, from the environment or a `.env` file in the working folder."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from sediment_resources.errors import ResourceError

_AWS_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SEDIMENT_", env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore"
    )

    lakehouse: str = "lakehouse"
    org_id: str | None = None
    mirror_path: Path | None = None
    allowed_clone_hosts: Annotated[list[str], NoDecode] = ["github.com"]
    verifier_commands_file: Path | None = None

    landing: str | None = None
    nightly_cron: str = "0 2 * * *"
    bundles: str | None = None
    bundles_kept: PositiveInt = 7
    postgres_url: SecretStr | None = None
    celery_broker: SecretStr | None = None
    shards: PositiveInt = 4

    def __init__(self, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:  # its own message would quote the values
            problem = error.errors()[0]
            raise ResourceError(f"SEDIMENT_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None

    @field_validator("allowed_clone_hosts", mode="before")
    @classmethod
    def _hosts(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = json.loads(given) if given.lstrip().startswith("[") else given.split(",")
        return [str(host).strip().lower() for host in given]


def without_credentials(message: str) -> str:
    """Another program's message, which may quote a URL with a password, or the key of a refused request."""
    for secret in filter(None, map(os.environ.get, _AWS_SECRETS)):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return re.sub(r"//[^/\s]*@", "//", message)
