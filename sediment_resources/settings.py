"""The `SEDIMENT_*` variables, from the environment or a `.env` file in the working folder."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, HttpUrl, PositiveInt, SecretStr, ValidationError, ValidationInfo, field_validator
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
    tables: Annotated[list[str], NoDecode] = []
    readers: Annotated[list[str], NoDecode] = []
    erasure_key: SecretStr | None = Field(default=None, min_length=20)

    landing: str | None = None
    nightly_cron: str = "0 2 * * *"
    night_grace_hours: float = Field(default=6, ge=0, le=1e6)
    silent_days: float = Field(default=14, ge=0, le=1e5)
    alert_webhook: SecretStr | None = None
    alert_command: SecretStr | None = None
    bundles: str | None = None
    bundles_kept: PositiveInt = 7
    postgres_url: SecretStr | None = None
    celery_broker: SecretStr | None = None
    shards: PositiveInt = 4
    processes: PositiveInt | None = None
    block_calls: PositiveInt = 12_000

    sandbox: Literal["auto", "bubblewrap", "docker", "podman", "none"] = "auto"
    sandbox_image: str | None = None
    sandbox_paths: Annotated[list[str], NoDecode] = []
    sandbox_seconds: PositiveInt = 600
    sandbox_memory_mib: PositiveInt = 4096
    verify_cache: Path | None = None

    github_repositories: Annotated[list[str], NoDecode] = []
    github_api_url: HttpUrl = HttpUrl("https://api.github.com")
    github_token: SecretStr | None = None

    chroma: str | None = None
    chroma_collection: str | None = None
    chroma_tenant: str = "default_tenant"
    chroma_database: str = "default_database"
    chroma_token: SecretStr | None = None
    embedder: str | None = None

    def __init__(self, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:  # its own message would quote the values
            problem = error.errors()[0]
            raise ResourceError(f"SEDIMENT_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None

    @field_validator("github_token", "chroma_token")
    @classmethod
    def _token(cls, given: SecretStr | None) -> SecretStr | None:
        """An HTTP client would quote a header that it refuses."""
        if given and not re.fullmatch(r"\s*[!-~]+\s*", given.get_secret_value()):
            raise ValueError("it has a space or a character that no token has")
        return given and SecretStr(given.get_secret_value().strip())

    @field_validator("allowed_clone_hosts", "github_repositories", "tables", "readers", "sandbox_paths", mode="before")
    @classmethod
    def _names(cls, given: Any, about: ValidationInfo) -> Any:
        if isinstance(given, str):
            given = json.loads(given) if given.lstrip().startswith("[") else given.split(",")
        names = [str(name).strip() for name in given if str(name).strip()]
        return names if about.field_name in ("tables", "readers", "sandbox_paths") else [name.lower() for name in names]


def without_credentials(message: str, token: SecretStr | None = None) -> str:
    """Another program's message, which may quote a URL with a password, or the key of a refused request.

    Terminal colours go first, since they may stand right beside a key.
    """
    message = re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", re.sub(r"\x1b\[[\d;]*m", "", message))
    for secret in filter(None, [*map(os.environ.get, _AWS_SECRETS), token.get_secret_value() if token else None]):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return re.sub(r"//[^/\s]*@", "//", re.sub(r"(?<=password=)[^\s&]+", "***", message))
