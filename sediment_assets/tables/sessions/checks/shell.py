"""A shell script as the pipelines that it runs, in order."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from posixpath import join, normpath

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

MAX_DEPTH = 100
_BASH = Language(tree_sitter_bash.language())
_OPERATORS = ("&&", "||", "|", "|&", "&")
_SEQUENCES = ("program", "list", "pipeline", "redirected_statement", "heredoc_redirect")
_GROUPS = ("subshell", "compound_statement")
_ASSIGNMENTS = ("variable_assignment", "variable_assignments", "declaration_command", "unset_command")
_QUOTING = re.compile(r"""["'\\]""")
_SHELLS = ("bash", "sh", "zsh")


@dataclass
class Pipeline:
    words: list[str]
    """Its first command, without quotes and with any assignments before it. Empty for a loop, say."""
    after: str = ";"
    """What joins it to the one before: `;`, `&&` or `||`."""
    filters: list[list[str]] = field(default_factory=list)
    """The commands that its output is piped through."""
    folder: str = ""
    """Where the script's `cd` has led by then."""
    diverted_to: str | None = None
    """A file that takes some of its output."""
    saved_to: str | None = None
    """The file that takes all its standard output."""
    document: str | None = None
    """The here-document that it reads, if the shell expands nothing in it."""
    obscure: bool = False
    """Whether it is in a loop, a condition, a substitution or the background, so that its run cannot be followed."""


@dataclass
class _Compound:
    node: Node
    diverted_to: str | None = None


_Token = str | Pipeline | _Compound


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _word(node: Node) -> str:
    """Without its quotes. Nothing is expanded."""
    if node.type in ("string", "raw_string"):
        return _text(node)[1:-1]
    with suppress(ValueError):
        if _QUOTING.search(text := _text(node)):
            return " ".join(shlex.split(text))
    return text


def _document(redirect: Node) -> str | None:
    parts = {part.type: _text(part) for part in redirect.children}
    body = parts.get("heredoc_body", "")
    return body if _QUOTING.search(parts.get("heredoc_start", "")) or not re.search(r"[$`\\]", body) else None


def _tokens(root: Node) -> list[_Token]:
    """In the order of the text, since the grammar hangs a redirection or a pipe on the whole list before it."""
    tokens: list[_Token] = []
    waiting: list[Node | str] = [root]
    while waiting:
        if isinstance(node := waiting.pop(), str):
            tokens.append(node)
        elif node.type in _OPERATORS:
            tokens.append(node.type)
        elif node.type in _SEQUENCES or node == root:
            waiting += reversed(node.children)
            if node.type == "heredoc_redirect" and tokens and isinstance(tokens[-1], Pipeline):
                tokens[-1].document = _document(node)
        elif node.type == "command":
            tokens.append(Pipeline([_word(part) for part in node.named_children if "redirect" not in part.type]))
        elif node.type == "file_redirect":
            target = node.children[-1]
            if tokens and not isinstance(tokens[-1], str) and ">" in _text(node) and target.type != "number":
                tokens[-1].diverted_to = _word(target)
                if isinstance(tokens[-1], Pipeline) and re.match(r"1?>", _text(node)):
                    tokens[-1].saved_to = _word(target)
        elif node.is_named and node.type != "comment" and not node.type.startswith("here"):
            tokens.append(_Compound(node))
    return tokens


def _commands_in(node: Node) -> Iterator[Pipeline]:
    waiting = [node]
    while waiting:
        if (node := waiting.pop()).type == "command":
            yield Pipeline([_word(part) for part in node.named_children], obscure=True)
        elif node.type != "function_definition":
            waiting += reversed(node.children)


def _inner(token: Pipeline | _Compound) -> Node | None:
    """The script of a group, or of `bash -c`."""
    match token:
        case _Compound(node) if node.type in _GROUPS:
            return node
        case Pipeline([shell, "-c" | "-lc", script]) if shell.rpartition("/")[2] in _SHELLS:
            return _parsed(script)
    return None


def _moved(folder: str, words: list[str]) -> str:
    match words:
        case ["cd" | "pushd", *_, target]:
            return normpath(target if target[:1] in "~$" else join(folder, target))
    return folder


def _pipelines(root: Node, folder: str, depth: int) -> list[Pipeline]:
    found: list[Pipeline] = []
    tokens, operator, list_start = _tokens(root), ";", 0
    for token, following in zip(tokens, [*tokens[1:], ";"], strict=False):
        if token == "&":
            for pipeline in found[list_start:]:
                pipeline.obscure = True
        if isinstance(token, str):
            operator = ";" if token == "&" else token
            continue
        list_start = len(found) if operator == ";" else list_start
        inner = _inner(token) if depth < MAX_DEPTH else None
        if operator in ("|", "|&") and found:
            found[-1].filters.append(token.words if isinstance(token, Pipeline) else [])
            found[-1].diverted_to = found[-1].diverted_to or token.diverted_to
        elif inner and (group := _pipelines(inner, folder, depth + 1)):
            chained = all(pipeline.after == "&&" for pipeline in group[1:])
            if chained and operator != "||" and following not in ("|", "|&") and not token.diverted_to:
                group[0].after = operator
                found += group
            else:
                found += [Pipeline(each.words, operator, folder=each.folder, obscure=True) for each in group]
                found.append(Pipeline([], operator))
        elif isinstance(token, Pipeline):
            token.after, token.folder = operator, folder
            found.append(token)
            folder = _moved(folder, token.words)
        else:
            inside = [Pipeline(each.words, operator, folder=folder, obscure=True) for each in _commands_in(token.node)]
            found += inside or [Pipeline(["true" if token.node.type in _ASSIGNMENTS else "test"], operator)]
        operator = ";"
    for pipeline in found if root.has_error else ():
        pipeline.obscure = True
    return found


def _parsed(script: str) -> Node:
    return Parser(_BASH).parse(script.encode(errors="replace")).root_node


def pipelines(script: str) -> list[Pipeline]:
    return _pipelines(_parsed(script), "", 0)
