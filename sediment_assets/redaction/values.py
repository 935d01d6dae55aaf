"""Tell a secret from the name, template or example that code has in its place."""

import re

# Neighbours that are common in words: a vowel with nearly any consonant, and these.
_LETTERS, _VOWELS = "abcdefghiklmnoprstuvwy", "aeiou"
_CLUSTERS = (
    "ai au ax az bl br by ch ck cl cr cs ct db dd dr ds ea ee ex ff fl fr gh gl gr gs ia ie io ix iz je jo jw ks ld "
    "ll ls lt ly mb mm mp ms my nc nd nf ng nk nn ns nt nv oa oo ou ph pl pp pr ps pt ql qu rc rd rg rk rl rm rn rr "
    "rs rt rv ry sc sh sk sl sp sq ss st sw sy th tp tr ts tt ty ue ui wh wn xe xp xt yn yp yt ze zu "
)
_PAIRS = {a + b for a in _LETTERS for b in _LETTERS if (a in _VOWELS) != (b in _VOWELS)}
_PAIRS |= set(_CLUSTERS.split())
_PAIRS |= {spell(pair) for pair in _PAIRS for spell in (str.upper, str.capitalize)}
WORDLIKE, SCRAMBLED = 0.55, 0.35
"""Names have about 0.8 of such pairs, and random text 0.2."""

_RUN = re.compile("[A-Za-z0-9]+")
_CAMEL_CASE = re.compile("[a-z]{3,}(?:[A-Z][a-z]{2,})+")
_TERM = re.compile(
    r"(?i)(?:base|b|u?int|utf|sha|md|aes|aws|rsa|pkcs|nistp|argon|oauth|auth|http|tls|[ehr]s)-?"
    r"(?:[02458]|1[0-2]?|16|32|64|128|256|384|512)(?!\d)|x509|ed25519"
)
_CREDENTIAL = re.compile("[Tt]oken|[Ss]ecret|[Pp]assword|Key|x{5,}|X{5,}")
_TEMPLATE = re.compile(
    r"\A[A-Za-z]{1,3}[_-]123\d*\Z|"
    r"\$[{(]|\{\{|[#%]\{|\{[\w.\[\]]*(?:\}|\Z)|<[\w.-]+(?:>|\Z)|\A[\[<](?:.*[\]>]|[A-Za-z_-]*)\Z|\A%[\w.]+%\Z|%(?:\(\w+\))?[sdvq]\b|\A\$\d\Z"
    r"|\*\*\*|\A\W*\Z|(?:\.\.|xxxx)\Z|EXAMPLE|REDACTED"
)
_VARIABLE = re.compile(
    r"\$(?!ecret|ecur|uper|trong)"  # where it stands for an S
    r"(?:[A-Z_][A-Z\d_]*|\w{1,3}|[A-Za-z_.:>-]*(?i:pass|pw|secret|token|key|cred|auth)[A-Za-z_.]*\d?)"
)
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NUMBERED = re.compile(r"[A-Za-z]\d|\d[A-Za-z]|\d{3}")
_MEMBER = re.compile(r"\.[A-Za-z_]")
_NAMES_ITSELF = re.compile(r"(?i)[_-](?:token|key|auth)|(?:token|key)[_-]|\A[a-z]{1,3}[_.-]\d+\Z")
_MADE_UP = re.compile("(?i)test|fake|dummy|mock|example|sample|placeholder|your|invalid|wrong|change(?:me|it|this)|xxx")
_PLAIN = re.compile(
    "(?i)(?:my|the|some|a|an|new|old|not|db|api|access|user|name|pass|passwd|word|pwd?|secret|token|key|here|"
    "value|string|foo|bar|baz|abcd?|def|xyz|postgres|mysql|redis|root|admin|guest|default|none|null|true|false|[bpxy])*"
)


def _wordlike_share(runs: list[str]) -> float:
    pairs = [run[place : place + 2] for run in runs for place in range(len(run) - 1)]
    return sum(pair in _PAIRS for pair in pairs) / len(pairs) if pairs else 1


def is_random(value: str) -> bool:
    """Whether a machine made it, or a long part of it."""
    runs = _RUN.findall(_CREDENTIAL.sub(" ", _TERM.sub(" ", value)))
    long = [run for run in runs if len(run) >= (12 if run.isalpha() else 8) and not _CAMEL_CASE.fullmatch(run)]
    odd = [len(run) for run in long if _wordlike_share([run]) < WORDLIKE]
    if odd:
        return max(odd) >= 20 or _wordlike_share(runs) < WORDLIKE
    # Signs can cut base64 into short runs.
    return (
        len(joined := "".join(runs)) >= 12
        and joined not in (joined.lower(), joined.upper())
        and _wordlike_share(runs) < SCRAMBLED
    )


def _is_plain(value: str) -> bool:
    words = _WORD.findall(_TERM.sub(" ", value))
    return all(len(word) < 24 and _PLAIN.fullmatch(word) for word in words) or any(map(_MADE_UP.match, words))


def is_stand_in(value: str) -> bool:
    """Whether it is a template, a variable, or a word such as `your-key` or `password2`."""
    if _TEMPLATE.search(value):
        return True
    if is_random(value):
        return False
    variable = len(value) < 64 and _VARIABLE.fullmatch(value)
    return bool(variable or (_is_plain(value) and not _NUMBERED.search(_TERM.sub("", value)[:-1])))


def is_generated(value: str) -> bool:
    return is_random(value) and not is_stand_in(value)


def is_chosen(value: str) -> bool:
    """Whether it is generated, or could be a person's password and hardly a name, as `hunter2`."""
    numbered = len(value) >= 6 and _NUMBERED.search(_TERM.sub("", value)) and not _MEMBER.search(value)
    return bool(numbered or is_random(value)) and not is_stand_in(value)


def is_example(value: str) -> bool:
    """Whether it is what tests and manuals write for a secret, such as `test-key-123` or `sk-1234`."""
    return not is_random(value) and bool(_is_plain(value) or _NAMES_ITSELF.search(value))


def is_key(value: str) -> bool:
    return is_chosen(value) and not is_example(value)
