"""The `SEDIMENT_*` variables, from the environment or a `.env` file in the working folder."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SEDIMENT_", env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore"
    )

    lakehouse: str = "lakehouse"
    org_id: str | None = None
    mirror_path: Path | None = None
    allowed_clone_hosts: Annotated[list[str], NoDecode] = ["github.com"]
    verifier_commands_file: Path | None = None

    @field_validator("allowed_clone_hosts", mode="before")
    @classmethod
    def _hosts(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = json.loads(given) if given.lstrip().startswith("[") else given.split(",")
        return [str(host).strip().lower() for host in given]
