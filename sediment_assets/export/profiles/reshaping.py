"""Other forms of a conversation that say the same, for templates that do not take it as it is."""

from sediment_assets.shapes.codec import Row


def with_content(message: Row) -> Row:
    """Some templates fail on a message that has tool calls alone."""
    return message if "content" in message else message | {"content": ""}


def without(message: Row, *keys: str) -> Row:
    return {key: value for key, value in message.items() if key not in keys}


def recast(role: str, other: str, messages: list[Row]) -> list[Row]:
    return [message | {"role": other} if message["role"] == role else message for message in messages]


def one_system_message(messages: list[Row]) -> list[Row]:
    """Claude Code adds system messages as a session goes on. For a model that takes none, they are the user's."""
    return [*messages[:1], *recast("system", "user", messages[1:])]


def joined_requests(messages: list[Row]) -> list[Row]:
    joined: list[Row] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"] == "user":
            message = message | {"content": f"{joined.pop()['content']}\n\n{message['content']}"}
        joined.append(message)
    return joined


def one_call_each(reasoning_key: str, messages: list[Row]) -> list[Row]:
    """Parallel calls are made one after another, each followed by its result."""
    shaped: list[Row] = []
    waiting: list[Row] = []
    for message in messages:
        ids = [piece["tool_calls"][0]["id"] for piece in waiting]
        if message["role"] != "tool":
            due = len(waiting)
        else:
            due = ids.index(message["tool_call_id"]) + 1 if message["tool_call_id"] in ids else 0
        shaped, waiting = shaped + waiting[:due], waiting[due:]
        if len(calls := message.get("tool_calls", ())) < 2:
            shaped.append(message)
            continue
        silent = without(message, reasoning_key) | {"content": ""}
        waiting = [(silent if place else message) | {"tool_calls": [call]} for place, call in enumerate(calls)]
    return shaped + waiting


def text_before_calls(reasoning_key: str, messages: list[Row]) -> list[Row]:
    return [
        piece
        for message in messages
        for piece in (
            [without(message, "tool_calls"), without(message, reasoning_key) | {"content": ""}]
            if message.get("tool_calls") and message["content"].strip()
            else [message]
        )
    ]


def reasoning_in_text(reasoning_key: str, messages: list[Row]) -> list[Row]:
    """For a template that has one place for what precedes a call."""
    return [
        without(message, reasoning_key) | {"content": f"{message[reasoning_key]}\n\n{message['content']}"}
        if all(message.get(key) for key in (reasoning_key, "content", "tool_calls"))
        else message
        for message in messages
    ]


def described(tools: list[Row]) -> list[Row]:
    return [
        tool | {"function": tool["function"] | {"description": tool["function"].get("description", "")}}
        for tool in tools
    ]
