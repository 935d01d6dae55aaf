"""The copies of subagents' turns in `progress` lines. They are all that Entire's checkpoints may keep of those."""

import msgspec

from sediment_assets.facts.records import Line
from sediment_assets.sources.claude_code.entries import Turn

_SHARED = ("sessionId", "cwd", "gitBranch", "version")


class Copies:
    """Links each subagent's turns in the order in which they come."""

    def __init__(self) -> None:
        self._last: dict[str | None, str] = {}

    def turn_in(self, line: Line) -> Turn | None:
        """A copy that is no whole turn is passed over: its line is still a link of the main conversation."""
        try:
            match msgspec.json.decode(line.text) if b'"agent_progress"' in line.text else {}:
                case {"data": {"type": "agent_progress", "agentId": str(agent), "message": dict(copy)}} as outer:
                    place = {"isSidechain": True, "agentId": agent, "parentUuid": self._last.get(agent)}
                    turn = msgspec.convert({key: outer.get(key) for key in _SHARED} | copy | place, Turn)
                    self._last[agent] = turn.uuid
                    return turn
        except (ValueError, RecursionError):
            pass
        return None
