"""The names of home directories. A route such as `/home/orders` looks like one, so the text around it decides."""

import re
from collections.abc import Iterator
from functools import partial

from sediment_assets.redaction.spans import LETTER, Span, find

HOME_NAME = "user"
AROUND = 48

_UNIX = re.compile(rf"/(Users|home)/([\w{LETTER}](?:[\w{LETTER}@-]|\.(?=\w))*+)")
_FLATTENED = re.compile(r"""-(?:(?<=[/\\]-)(?:Users|home)|(?<![^\s"-]-)Users)-(\w+)""")  # as Claude Code names a folder
_WORD = r"(?:\w|\\++u[0-9a-f]{4})(?:[\w@-]|\.(?=\w)|\\++u[0-9a-f]{4})*+"
_WINDOWS = re.compile(rf":(?<=[A-Za-z]:)(\\++|/)[Uu]sers\1({_WORD}(?:(?: {_WORD}){{1,2}}(?=\1))?)")
_STARTS_A_PATH = re.compile(r"(?:^|[^\w.~@})\]*-]|\s-[IL]|[\s\"][ab]|^-|\n-|/mnt/\w|\W/\w|/var|/Data|/@fs)\Z")
NOBODY = re.compile(
    r"(?i)\w*users?(?:name)?|me|you|your\w*name|name|test|example|foo|shared|public|default|runner(?:admin)?|ubuntu|"
    r"ec2-user|node|app|git|linuxbrew|vscode|jovyan|circleci|vagrant|deploy|docker|jenkins|gradle|nonroot|postgres|"
    r"build(?:er)?|worker|travis|codex|claude|sandbox|demo|www|site|node_modules|\w*(?:dir|data|certs?|logs|service|agent)|"
    r"index|dashboard|settings|profile|about|login|feed|\d+|[\da-f-]{32,}|"
    r".*\.(?:html?|[jt]sx?|vue|s?css|php|py|md|json|png|svg|jpg)"
)
_REST = re.compile(r"""[^\s"'`),;]{0,200}""")
_FILE = re.compile(
    r"/\.\w|/(?:src|code|dev|git|go|bin|repos?|work|[Ww]orkspaces?|Projects|Documents|Downloads|Desktop|Library|\w*env)\b"
    r"|\.(?!html?\b|php\b|aspx?\b|jsp\b|do\b|png\b|svg\b|jpe?g\b)[A-Za-z]\w{0,5}\b|(?:/[\w.-]+){3}\.\w"
)
_PARAMETER = re.compile(r"/[:{<*\[]|/\$\{|\?\w+=|#\w")
_OF_FILES = re.compile(
    r"(?:(?<![a-zA-Z])(?:cd|ls|rm|cp|mv|mkdir|find|git|cwd|pwd|(?:work)?dir(?:ectory)?|folder|file|repo(?:sitory)?|clone|workspace|home_?dir)"
    r"|Dir|Directory|Folder|_DIR|WORKDIR|PWD|ENOENT|\baccess|\bdenied)(?![a-z])|HOME[=\"]|PATH=|\bPath\(|:\d+:\d+:"
)
_OF_THE_WEB = re.compile(
    r"\b(?:GET|POST|PUT|PATCH|DELETE)\b|\]\(\Z|_string\": \"\Z|\b(?:path|to|location):? \Z"
    r"|(?i:rout(?:e|ing)|url|href|redirect|navigat|endpoint|\bpages?\b|\blinks?\b|\bvisit)"
)
_QUOTED = re.compile(r"""(?:[(=,:\[{|]|^|\b(?:return|case|get|post|in))\s*(?:[rf]?["']|(?<=[(=])`)\Z""")
_VALUE = re.compile(r'"(?<!\\")/(?:Users|home)/([A-Za-z0-9]*)')
_ACCOUNT = re.compile(r"(?:useradd|adduser)\b(?:\\ ?\n|[^\n&;]){1,400}")


def _is_home(text: str, path: re.Match[str], is_value: bool) -> bool | None:
    """None if nothing here tells. `is_value` says that a quote before the path is JSON's own, and not code's."""
    before = text[max(0, path.start() - AROUND) : path.start()].rpartition("\n")[2]
    rest = _REST.match(text, path.end())[0]  # type: ignore[index]
    after = text[path.end() + len(rest) :][:AROUND].partition("\n")[0]
    if path[1] == "Users" and path[2].islower():  # a route with that capital has others
        return True
    if _PARAMETER.search(rest) and not _FILE.match(rest):
        return False
    if _FILE.search(rest) or _OF_FILES.search(before):
        return True
    if _OF_THE_WEB.search(before) or re.match(r"\W*(?:route|page|endpoint|HTTP/|\d{3}\b)", after):
        return False
    return False if _QUOTED.search(before) and not is_value else None


def _unix_names(text: str, written: str) -> Iterator[Span]:
    paths = [
        path
        for path in _UNIX.finditer(text)
        if _STARTS_A_PATH.search(text[max(0, path.start() - 12) : path.start()]) and not NOBODY.fullmatch(path[2])
    ]
    values = tuple(set(_VALUE.findall(written))) if paths and written.startswith(("{", "[")) else ()
    signs = {(path[2], _is_home(text, path, path[2].startswith(values))) for path in paths}
    created = {name for command in _ACCOUNT.findall(text) for name in command.split()} if paths else set()
    for path in paths:
        if path[2] not in created and ((path[2], True) in signs or (path[2], False) not in signs):
            yield path.span(2)
    yield from (folder.span(1) for folder in _FLATTENED.finditer(text) if not NOBODY.fullmatch(folder[1]))


def home_names(text: str) -> Iterator[Span]:
    """A name is treated alike throughout a text: it stays only if it is used as a route, and nowhere as a folder."""
    if "home" in text or "Users" in text:
        yield from find(text, partial(_unix_names, written=text))
    # There a backslash is no escape, as in `C:\\Users\\nick`.
    yield from (path.span(2) for path in _WINDOWS.finditer(text) if not NOBODY.fullmatch(path[2]))
