"""Tell the user's webhook and command of trouble."""

import json
import subprocess
from collections.abc import Mapping
from typing import Any

import requests

from sediment_resources.errors import ResourceError
from sediment_resources.settings import Settings

PATIENCE_SECONDS = 20


def _post(url: str, alert: Mapping[str, Any]) -> None:
    """The URL is a secret, and the client's errors quote it."""
    try:
        status = requests.post(url, json=alert, timeout=PATIENCE_SECONDS, allow_redirects=False).status_code
    except requests.RequestException as error:
        raise ResourceError(f"SEDIMENT_ALERT_WEBHOOK could not be reached ({type(error).__name__})") from None
    if status >= 300:
        raise ResourceError(f"SEDIMENT_ALERT_WEBHOOK answered with the status {status}")


def _run(command: str, alert: Mapping[str, Any]) -> None:
    try:
        line = json.dumps(alert) + "\n"
        status = subprocess.run(command, shell=True, input=line, text=True, timeout=PATIENCE_SECONDS).returncode
    except subprocess.TimeoutExpired:
        raise ResourceError(f"SEDIMENT_ALERT_COMMAND did not end within {PATIENCE_SECONDS} seconds") from None
    if status:
        raise ResourceError(f"SEDIMENT_ALERT_COMMAND exited with the status {status}")


def channels(settings: Settings) -> list[str]:
    """Those that are set up."""
    return [name for name in ("webhook", "command") if getattr(settings, f"alert_{name}")]


def send(settings: Settings, channel: str, incidents: Mapping[str, str]) -> None:
    """Send the cause of each incident. Chat services show the `text`."""
    text = "\n".join([f"Sediment Lakehouse at {settings.lakehouse}:", *map(": ".join, incidents.items())])
    listed = [{"subject": subject, "cause": cause} for subject, cause in incidents.items()]
    deliver, target = _post if channel == "webhook" else _run, getattr(settings, f"alert_{channel}")
    deliver(target.get_secret_value(), {"text": text, "lakehouse": settings.lakehouse, "incidents": listed})
