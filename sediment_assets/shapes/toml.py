"""Read a settings file into its shape."""

import tomllib
from typing import TypeVar

from pydantic import ValidationError

from sediment_assets.errors import InputError, describe
from sediment_assets.shapes.shape import Shape

S = TypeVar("S", bound=Shape)


def parse_toml(shape: type[S], content: bytes, name: str, **defaults: str) -> S:
    try:
        return shape.model_validate(defaults | tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise InputError(f"{name}: {describe(error)}") from None
