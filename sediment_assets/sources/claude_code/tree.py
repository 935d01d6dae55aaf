"""The tree that `parentUuid` makes of a transcript, and the context that it gives each call."""

from collections.abc import Collection
from dataclasses import dataclass

from sediment_assets.sources.claude_code.entries import Entry, Turn
from sediment_assets.sources.claude_code.messages import Input, Said
from sediment_assets.sources.claude_code.responses import Context, Response
from sediment_assets.sources.records import Line

_BOUNDARIES = {"compact_boundary": "compacted", "microcompact_boundary": "microcompacted"}


@dataclass(eq=False, slots=True)
class Node:
    position: int
    parent_uuid: str | None
    previous: "Node | None"
    """The line before it in the same thread."""
    in_subagent: bool
    said: Input
    flag: str | None
    response: Response | None = None


class Tree:
    """Grows line by line. A call's context is fixed at its first line, so no later line can change it."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.responses: dict[str | None, Response] = {}
        self._results: dict[str, Said] = {}
        self._latest: dict[str | None, Node] = {}

    def add(self, uuid: str, entry: Entry, said: Input, line: Line) -> Node:
        is_summary = isinstance(entry, Turn) and entry.is_compact_summary
        flag = "compacted" if is_summary else _BOUNDARIES.get(entry.subtype or "")
        thread = entry.thread
        node = Node(len(self.nodes), entry.parent_uuid, self._latest.get(thread), thread is not None, said, flag)
        self.nodes[uuid] = self._latest[thread] = node
        self._results |= said.results
        if isinstance(entry, Turn) and entry.from_model:
            if entry.message.id not in self.responses:
                self.responses[entry.message.id] = Response(entry, line, node.position, self._context(node))
            node.response = self.responses[entry.message.id]
            node.response.add(entry)
        return node

    def _ancestors(self, node: Node) -> tuple[list[Node], Context]:
        """The lines that lead to a node, oldest first, from the nearest call whose context is known already."""
        path, earliest, begun, flags = {node: None}, node, node.position, frozenset[str]()
        while node.parent_uuid:
            parent = self.nodes.get(node.parent_uuid)
            if parent and node.in_subagent and not parent.in_subagent:
                break
            if parent is None or parent in path or parent.in_subagent != node.in_subagent:
                # Fall back to file order, from before all that was walked, which also ends a cycle.
                flags |= {"parent_missing"}
                if earliest.previous is None:
                    break
                parent = earliest.previous
            node, path[parent] = parent, None
            earliest = node if node.position < earliest.position else earliest
            if response := node.response:
                begun = min(begun, response.position)
                if begun == node.position:
                    return list(reversed(path)), Context(response.context.messages, response.context.flags | flags)
        return list(reversed(path)), Context([], flags)

    def _context(self, node: Node) -> Context:
        path, known = self._ancestors(node)
        messages, flags = known.messages.copy(), set(known.flags)
        on_path = {tool_id: said for step in path for tool_id, said in step.said.results.items()}
        replayed: set[Response] = set()
        answered: set[str] = set()
        for step in path:
            tool_ids: Collection[str] = step.said.results
            # Parallel tool calls branch, so a response brings all its blocks and results, on the path or not.
            if step.response and step.response not in replayed:
                replayed.add(step.response)
                messages.append(step.response.output)
                tool_ids = step.response.tool_ids
            if step.flag:
                flags.add(step.flag)
            if tool_ids or step.said.prompt:
                results = [on_path.get(each) or self._results.get(each) for each in tool_ids if each not in answered]
                answered.update(tool_ids)
                for said in filter(None, (*results, step.said.prompt)):
                    messages.append(said.text)
                    flags |= said.flags
        return Context(messages, frozenset(flags))
