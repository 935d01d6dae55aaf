"""The failure of something outside the program."""


class ResourceError(Exception):
    """A store, file or repository cannot be used. The message gives the cause and holds no credential."""


class DamageError(ResourceError):
    """A stored file is not as it was written."""
