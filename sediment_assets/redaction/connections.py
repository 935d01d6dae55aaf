"""Passwords in URLs and connection strings. There any value is one, unless it is a stand-in."""

import re
from collections.abc import Iterator

from sediment_assets.redaction.spans import Span
from sediment_assets.redaction.values import is_generated, is_stand_in

_OUT = r"""\s"'`\\<>{}"""
_HOST = r"@(?!sha\d+:)(?=[\w\[$%{<#])"
_URL = re.compile(rf"://([^{_OUT}:/\[]{{0,256}}+):([^{_OUT}/]{{1,2048}}|[^{_OUT}@]{{1,256}}+){_HOST}")
_URL_TOKEN = re.compile(rf"://([\w-]{{20,256}}+)(?::(?:x-oauth-basic)?)?{_HOST}")
_PORT = re.compile(r"(?:\d{1,5}|\$?\w*(?i:port))?[/?#,;)\]|]")
_BASE64 = re.compile(r"#?[A-Za-z0-9+/]+[^/]=*")
_OTHERS = [
    re.compile(rf"://\$?\{{[\w.]{{1,64}}\}}:([^{_OUT}/]{{1,256}}){_HOST}"),  # after a user that is a template
    re.compile(rf":(?<=\w:)([^{_OUT}:]{{1,256}})@(?:tcp|unix)\("),  # Go's MySQL driver
    re.compile(rf"jdbc:oracle:\w{{1,8}}:\w{{1,128}}/([^{_OUT}@]{{1,256}})@"),
    re.compile(r"(?:mysql|mysqldump|mariadb) (?:[^\n|;&]{0,200}? )?-u[^\n|;&]{1,200}? -p([^\s\"'`\\]{4,256})"),
    re.compile(r"(?:sshpass -p|redis-cli [^\n|;&]{0,200}?(?<= )-a) '?([^\s\"'`\\]{4,256})"),
]
_PARAMETER = re.compile(r"""([?&;:])[ ]?(?:amp;)?(?:\w{0,16}password|pwd)=(['{]?)(?=[^,:\]])""")
_VALUES = {
    "'": re.compile(r"""[^\n"'\\]{1,256}+(?=')"""),
    "{": re.compile(r"""[^\n"\\}]{1,256}+(?=\})"""),
    "": re.compile(r"""[^\s"'`\\;&<]{1,256}+"""),
}
_CONNECTION = re.compile(r"(?:jdbc:|://)\S*\Z|\b(?:server|host|data source|database|user id|user|uid|dsn)=[^\n\"]*\Z")


def _url_passwords(text: str) -> Iterator[Span]:
    for url in _URL.finditer(text):
        user, password = url.groups()
        path = _PORT.match(password) and not (_BASE64.fullmatch(password) and is_generated(password))
        if not (path or is_stand_in(password) or (password == user and not is_generated(password))):
            yield url.span(2)
    yield from (url.span(1) for url in _URL_TOKEN.finditer(text) if is_generated(url[1]))


def _parameters(text: str) -> Iterator[Span]:
    lower, done = text.lower(), 0
    for name in _PARAMETER.finditer(lower) if "password=" in lower or "pwd=" in lower else ():
        if name.start() < done or not (value := _VALUES[name[2]].match(text, name.end())):
            continue
        done = value.end()
        connected = name[1] == "?" or _CONNECTION.search(lower[max(0, name.start() - 256) : name.start()])
        if connected and not is_stand_in(value[0]) and (not name[2] or is_generated(value[0])):
            yield value.span()


def connection_passwords(text: str) -> Iterator[Span]:
    yield from _parameters(text)
    yield from _url_passwords(text)
    yield from (found.span(1) for rule in _OTHERS for found in rule.finditer(text) if not is_stand_in(found[1]))
