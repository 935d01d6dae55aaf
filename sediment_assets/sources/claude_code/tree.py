"""The tree that `parentUuid` makes of a transcript, and the context that it gives each call."""

from dataclasses import dataclass, field, replace
from itertools import count

from msgspec import structs

from sediment_assets.facts.records import Line
from sediment_assets.sources.claude_code.entries import Block, Entry, Kept, Turn
from sediment_assets.sources.claude_code.messages import Input, Said, input_of, sayings
from sediment_assets.sources.claude_code.responses import Context, Response
from sediment_assets.sources.claude_code.tool_ids import ToolIds, Use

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
    calls: list[Use] = field(default_factory=list)
    results: dict[Use, tuple[Block, list[Said]]] = field(default_factory=dict)
    out_of_place: bool = False
    """A fork's copy of a turn that a compaction kept. What led to it is not in the file."""


def _since(response: Response, latest: Node | None) -> list[Node]:
    """The lines of a thread after a response's last one."""
    nodes = []
    while latest and latest.response is not response:
        nodes.append(latest)
        latest = latest.previous
    return nodes


class Tree:
    """Grows line by line. A call's context is fixed at its first line, so no later line can change it."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.responses: list[Response] = []
        self._named: dict[tuple[str | None, str | None], Response] = {}
        self._repeated: set[str | None] = set()
        self._tool_ids, self._positions = ToolIds(), count()
        self._results: dict[Use, tuple[Block, list[Said]]] = {}
        self._latest: dict[str | None, Node] = {}
        self._kept = Kept()
        self._kept_tails: dict[str | None, str] = {}

    def add(self, uuid: str, entry: Entry, line: Line) -> Node:
        is_summary = isinstance(entry, Turn) and entry.is_compact_summary
        flag = "compacted" if is_summary else _BOUNDARIES.get(entry.subtype or "")
        thread, parent = entry.thread, self._kept_tails.get(entry.parent_uuid, entry.parent_uuid)
        node = Node(next(self._positions), parent, self._latest.get(thread), thread is not None, input_of(entry), flag)
        node.out_of_place = self._is_kept(uuid, parent)
        self.nodes[uuid] = self._latest[thread] = node
        if isinstance(entry, Turn) and entry.from_model:
            node.response = self._response(entry, node, line)
            node.calls = node.response.add(entry, self._tool_ids)
        elif isinstance(entry, Turn) and entry.type == "user":
            for block in entry.message.blocks:
                if block.type == "tool_result":
                    use = self._tool_ids.answered(thread, block, early=parent not in self.nodes)
                    node.results[use] = block, sayings("user", [structs.replace(block, tool_use_id=use.id)])
            self._results |= node.results
        self._kept = entry.kept or self._kept
        if uuid == self._kept.anchor_uuid or (is_summary and not self._kept.anchor_uuid):
            self._move_kept(uuid, thread)
        return node

    def _is_kept(self, uuid: str, parent: str | None) -> bool:
        kept = self._kept
        follows_one = parent in self.nodes and self.nodes[parent].out_of_place and kept.tail_uuid not in (parent, None)
        return uuid in kept.uuids or uuid == kept.head_uuid or follows_one

    def _move_kept(self, anchor: str, thread: str | None) -> None:
        """Put the turns that a compaction kept after its anchor, and whatever follows the anchor after them."""
        kept, parent = self._kept, anchor
        uuids, uuid = list(kept.uuids), None if kept.uuids else kept.tail_uuid
        while uuid in self.nodes and uuid not in uuids and kept.head_uuid not in uuids:
            uuids.insert(0, uuid)
            uuid = self.nodes[uuid].parent_uuid
        for uuid in filter(self.nodes.__contains__, uuids):
            moved = replace(
                self.nodes[uuid], position=next(self._positions), parent_uuid=parent, previous=self._latest[thread]
            )
            self.nodes[uuid] = self._latest[thread] = moved
            self._kept_tails[anchor] = parent = uuid
            self._kept = Kept()

    def _continues(self, response: Response, turn: Turn, node: Node) -> bool:
        """Whether a line is more of the response with its id, as opposed to one for which a provider used it again."""
        if turn.request and response.first.request:
            return turn.request == response.first.request
        between = [
            step for step in _since(response, node.previous) if step.said.prompts or step.results or step.response
        ]
        if not between:
            return True
        blocks, tokens = turn.message.blocks, turn.message.usage and turn.message.usage.sent
        if any(step.said.by_person for step in between) or response.stop_reason == "end_turn":
            return False
        if any(
            self._tool_ids.was_answered(turn.thread, block) for block in blocks if block not in response.uses.values()
        ):
            return False
        if tokens and response.input_tokens:
            return tokens == response.input_tokens
        # A tool may answer while the model still writes the calls after it.
        alone = turn.message.id not in self._repeated and not any(step.response for step in between)
        return alone and all(block.type == "tool_use" for block in blocks)

    def _response(self, turn: Turn, node: Node, line: Line) -> Response:
        if response := self._named.get(key := (turn.thread, turn.message.id)):
            if self._continues(response, turn, node):
                return response
            self._repeated.add(turn.message.id)
        self._named[key] = response = Response(turn, line, node.position, self._context(node))
        self.responses.append(response)
        return response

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
            if (response := node.response) and not node.out_of_place:
                begun = min(begun, response.position)
                if begun == node.position:
                    return list(reversed(path)), Context(response.context.messages, response.context.flags | flags)
        return list(reversed(path)), Context([], flags)

    def _context(self, node: Node) -> Context:
        path, known = self._ancestors(node)
        messages, flags = known.messages.copy(), set(known.flags)
        on_path = {use: result for step in path for use, result in step.results.items()}
        replayed: set[Response] = set()
        answered: set[Use] = set()
        for step in path:
            uses = list(step.results)
            # Parallel tool calls branch, so a response brings all its blocks and results, on the path or not.
            if step.response and step.response not in replayed:
                replayed.add(step.response)
                messages.append(step.response.output)
                flags |= step.response.flags
                uses = list(step.response.uses)
            if step.flag:
                flags.add(step.flag)
            results = [on_path.get(use) or self._results.get(use) for use in uses if use not in answered]
            answered.update(uses)
            for said in (*(said for _, heard in filter(None, results) for said in heard), *step.said.prompts):
                messages.append(said.text)
                flags |= said.flags
        return Context(messages, frozenset(flags | ({"history_missing"} if node.out_of_place else set())))
