"""People's names. The more a name could be a word of code, the fewer the places in which it is replaced."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Literal

from sediment_assets.redaction.addresses import FULL_NAME
from sediment_assets.redaction.homes import HOME_NAME, NOBODY
from sediment_assets.redaction.terms import Rule, Text, spelled

Reach = Literal["login", "account", "nickname"]
"""A login is replaced where a tool names a person, an account also in paths and branches, and a nickname anywhere."""
ORDINARY = re.compile(
    "admin|administrator|api|auth|backend|bug|bugfix|ci|client|code|coder|core|dev|developer|devops|docs?|feat|feature"
    "|fix|frontend|guest|hotfix|lead|lib|local|mac|main|master|ops|owner|release|root|server|src|staff|support|system"
    "|team|temp|tmp|web|work|ada|amber|angel|apple|april|art|ash|august|avg|bar|bell|bill|brook|buck|bud|cam|chase|chip"
    "|clay|cliff|cole|crystal|dale|dart|dash|dawn|dean|del|dev|dir|django|dom|don|dot|drew|duke|earl|echo|eli|else|eve"
    "|faith|fern|flint|ford|forest|frank|gale|gene|glen|grace|grant|gray|guy|hale|hazel|heath|holly|hope|hugo|hunter"
    "|iris|ivy|jack|jade|jan|jasmine|jay|job|joy|julia|jun|june|kai|king|kit|lambda|lance|lane|len|lily|lin|link|mar"
    "|mark|mason|mat|max|may|mercy|miles|min|nat|nick|norm|page|pascal|pat|pearl|penny|per|phoenix|pip|ram|ray|red|reed"
    "|rex|rich|river|rob|robin|rod|rose|ruby|rusty|sage|sam|scout|sky|sol|sue|sum|summer|sun|tab|tan|tom|val|van|victor"
    "|violet|wade|walker|ward|will|win|wolf"
)
"""Words of code, and given names that are words too."""
_MACHINE = re.compile(
    r"(?i)\b(?:bot|agent|actions?|ci|claude|codex|copilot|cursor|github|gitlab|migration|release|test|user|your|team)\b"
)
_NOT_A_WORD = re.compile(r"(?=.{4})[a-z]*\d+[a-z]+\w*")
_NAMED = re.compile(
    r"(?:/(?:users|home)\\+/|\W-(?:users|home)-|[-dlcbps][-rwxst]{9}[@+.]? +\d+ +(?:\S+ +)?|(?:author|committer|-by): +"
    r"|(?:login|author)\\*\": ?\\*\"|(?:user|logname)=|user\.name[= ]|uid=\d+\(|\b[0-9a-f]{7,40} (?:\S+ +)?\()\Z"
)
_SIGNS = re.compile(r" <[^\s>]*@")
_OF_A_REF = re.compile(r"(?:origin|upstream|heads)/\Z")
_OWNS = re.compile(r"(?:\w\.[a-z]{2,}(?:\\*/|:)|repos/|\w\.)\Z")
_IS_CODE = re.compile(r"\(|\.\w|@example\.")
_LIKE_AN_ACCOUNT = re.compile(r"(?:@|\d +)\Z")
_QUOTES = re.compile(r"""(["'`])\\*\1""")
_IN_A_PATH_OR_LISTING = re.compile(r"\\*/|@|[-:]\w|  +\d")


def _is_meant(reach: Reach, before: str, after: str) -> bool:
    if reach != "login" and before.endswith(("/users/", "/home/")):
        return True
    if _NAMED.search(before) or _SIGNS.match(after) or (_OF_A_REF.search(before) and after.startswith("/")):
        return True
    if reach == "login" or _OWNS.search(before) or _IS_CODE.match(after) or (before[-1:], after[:1]) == ("@", "/"):
        return False
    signs = _LIKE_AN_ACCOUNT.search(before), _IN_A_PATH_OR_LISTING.match(after), _QUOTES.match(before[-1:] + after)
    return reach == "nickname" or any(signs)


def _handle(reach: Reach, text: Text, found: re.Match[str]) -> str | None:
    before, after = text.before(found.start()), text.after(found.end())
    if not (text.starts_word(found.start()) and _is_meant(reach, before, after)):
        return None
    in_prose = text.written[slice(*found.span())].istitle() and "/" not in (before[-1:], after[:1])
    return FULL_NAME if in_prose or _SIGNS.match(after) else HOME_NAME


def handle_rules(handle: str, reach: Reach) -> Iterator[Rule]:
    yield Rule(handle, rf"{spelled(handle)}(?!\w)", partial(_handle, reach))


def phrase_rules(phrase: str, new: str) -> Iterator[Rule]:
    """A full name or a branch, in exactly its letter case."""

    def stand_in(text: Text, found: re.Match[str]) -> str | None:
        same_case = text.written[found.start()] in (phrase[0], "\\")
        return new if same_case and (text.starts_word(found.start()) or not phrase[0].isascii()) else None

    yield Rule(phrase, rf"{spelled(phrase)}(?![a-z0-9_])", stand_in)


def full_names(names: Iterable[str]) -> set[str]:
    """Those of several words, and no machine's."""
    return {name for name in names if " " in name and name[0].isalpha() and not _MACHINE.search(name)}


def handles(
    accounts: Collection[str], names: Collection[str], addresses: Collection[str], branches: Collection[str]
) -> dict[str, Reach]:
    """From the accounts that sessions ran under, and the names and addresses of commits' authors."""
    mailboxes = {address.partition("@")[0].rpartition("+")[2].lower() for address in addresses}
    logins = mailboxes | {name.lower() for name in names if " " not in name}
    given = {word.lower() for name in full_names(names) for word in name.split()}
    own = {account.lower() for account in accounts} | logins & {branch.partition("/")[0].lower() for branch in branches}

    def reach(handle: str) -> Reach:
        if ORDINARY.fullmatch(handle) or len(handle) < 3:
            return "login"
        if _NOT_A_WORD.fullmatch(handle):
            return "nickname"
        if handle not in own:
            return "login"
        starts_a_login = len(handle) > 3 and any(login.startswith(handle) for login in logins - {handle})
        return "nickname" if handle in given or starts_a_login else "account"

    found = (handle for handle in own | logins if re.fullmatch(r"\w[\w.-]*\w", handle))
    return {handle: reach(handle) for handle in found if not (NOBODY.fullmatch(handle) or _MACHINE.search(handle))}


def own_branches(branches: Iterable[str], handles: dict[str, Reach]) -> dict[str, str]:
    """The branches that are named after someone whose bare name is spared, each with its stand-in."""
    renamed = {
        branch: "/".join([*(HOME_NAME if handles.get(part.lower()) == "login" else part for part in folders), leaf])
        for branch in branches
        for *folders, leaf in [branch.split("/")]
    }
    return {old: new for old, new in renamed.items() if old != new}
