"""What a person typed in a conversation, where some of a client's texts are known only by what they follow."""

import re
from collections.abc import Iterable, Iterator

from sediment_assets.shapes.codec import Row
from sediment_assets.sources.vocabulary import own_words

_STOCK = re.compile(
    r"(?s)\[Image: source: [^\]]*\]|\AContinue from where you left off\.\Z"
    r"|If you need specific details from before exiting plan mode.*"
)


def spoken(messages: Iterable[Row]) -> Iterator[str]:
    """The person's texts, in order, without the prompt that a slash command or a skill expands to."""
    expanding = False
    for role, part in ((message["role"], part) for message in messages for part in message["parts"]):
        if role == "assistant":
            expanding = False
        elif part["type"] == "tool_call_response":
            expanding |= str(part["result"]).startswith("Launching skill:")
        elif role == "user" and part["type"] == "text":
            is_command = part["content"].lstrip().startswith("<command-message>")
            if (words := _STOCK.sub("", own_words(part["content"])).strip()) and (is_command or not expanding):
                yield words
            expanding = is_command or (expanding and part["content"].lstrip().startswith("<"))
