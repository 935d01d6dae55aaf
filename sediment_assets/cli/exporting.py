"""The options that every export takes, and the one way from them to its rows and its record."""

import inspect
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sediment_assets.cli.options import Json, Out, PolicyName, Where, built, open_store
from sediment_assets.cli.profiles import Form

if TYPE_CHECKING:
    from sediment_assets.engine.build import Build
    from sediment_assets.export.choosing import Chosen

Command = Callable[..., None]
_NOT_SHAPING = {"out", "build", "bundle", "policy", "allow_quarantined", "as_json"}


@dataclass(frozen=True)
class Options:
    out: Out
    where: Where = None
    per_session: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="At most N rows of a session, spread over it.")
    ] = None
    policy: PolicyName = None
    build: Annotated[
        str | None, typer.Option(metavar="ID", help="From this build or generation, and not the newest.")
    ] = None
    allow_quarantined: Annotated[
        bool, typer.Option("--allow-quarantined", help="Even if the build read a fact that is now quarantined.")
    ] = False
    bundle: Annotated[
        str | None, typer.Option("--from", metavar="BUNDLE", help="Read a bundle, not the lakehouse.")
    ] = None
    as_json: Json = False


@dataclass(frozen=True)
class Export(Options):
    """One run of an export command."""

    command: str = ""
    shaping: Mapping[str, Any] = field(default_factory=dict)
    """Those of its arguments and options that shape its files."""

    def _source(self) -> "Build":
        from sediment_assets.engine.lakehouse.opening import store_to_export
        from sediment_assets.engine.lakehouse.policies import find_policy
        from sediment_assets.export.earlier import reopened
        from sediment_assets.export.finding import finished, refuse_quarantined
        from sediment_resources.settings import Settings

        if sum(source is not None for source in (self.bundle, self.build, self.policy)) > 1:
            raise typer.BadParameter("a bundle or a build has its own policy; give one of --from, --build and --policy")
        if self.bundle is not None:
            from sediment_assets.export.bundle.files import open_bundle

            return open_bundle(open_store("stand_in"), self.bundle)
        store = store_to_export(Settings())
        if self.build is None and not store.objects.read_only:
            return built(store, self.policy)[0]
        record, manifest = finished(store, self.build, find_policy(store, self.policy) if self.policy else None)
        if self.build is None:
            logging.getLogger("sediment").warning("nothing can be built here, so this is build %s", record.build_id)
        if not self.allow_quarantined:
            refuse_quarantined(store, record, "add --allow-quarantined")
        return reopened(store, record, manifest)

    def chosen(self, *tables: str) -> "Chosen":
        """The build, with only the chosen rows of these tables."""
        from sediment_assets.export.choosing import Choice, Chosen

        return Chosen(self._source(), list(tables), Choice(self.where, self.per_session))

    def record(self, build: "Chosen", hashes: Mapping[str, str]) -> None:
        """Call it when the files are in place, with the SHA-256 of each. A bundle's exports are no lakehouse's."""
        from sediment_assets.export.recording import record_export

        if self.bundle is None:
            record_export(build, self.out, self.command, self.shaping, hashes)


def exporting(command: Command) -> Command:
    """Give a command the fields of `Options` in the place of its parameter `export`, and of `Form` for `form`."""
    own, shared = inspect.signature(command).parameters, inspect.signature(Options).parameters
    formed = inspect.signature(Form).parameters if "form" in own else {}
    parameters = {name: each for name, each in {**own, **shared, **formed}.items() if name not in ("export", "form")}

    @wraps(command)
    def run(**given: Any) -> None:
        stated = (name for name, value in given.items() if name in own or value != parameters[name].default)
        shaping = {name: _plain(given[name]) for name in stated if name not in _NOT_SHAPING}
        options = {name: given.pop(name) for name in shared}
        if formed:
            given["form"] = Form(**{name: given.pop(name) for name in formed})
        command(export=Export(**options, command=command.__name__.replace("_", "-"), shaping=shaping), **given)

    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters.values()]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    return run


def _plain(value: Any) -> Any:
    return value if isinstance(value, int | None) else str(value)
