"""What Claude Code, and the apps around it, add to a conversation. The first form that matches holds."""

from sediment_assets.sources.noise import NOTE, NOTED, WHOLE, block, form

REMINDER = "system-reminder"
_NEEDED = (
    r"(?:(?!</system-reminder>).){0,400}?(?:# claudeMd|# gitStatus|Contents of \S|CLAUDE\.md|AGENTS\.md|# Environment"
    r"|[Ww]orking directory|hook (?:blocking error|stopped continuation|feedback|additional context)"
    r"|[Pp]lan mode|Called the \w+ tool|Result of calling|The user (?:selected|opened)|was modified, either by"
    r"|user instructions|deferred tools|agent types|MCP Server Instructions|hook (?:error|denied|blocked)"
    r"|skills (?:are available|were invoked)|<new-diagnostics>|<task-notification>|Warning: |\[Truncated)"
)
"""Instructions, files and refusals that a later turn may rest on. Any other reminder is noise."""
_INTERJECTION = (
    r"\s*The user sent (?:the following|a new) message[^\n]*\n(?P<said>.*?)"
    r"(?:\n\n(?:IMPORTANT: After|Please address this message|This is how Claude Code)[^\n]*)?\s*"
)
_SETTINGS = (
    "add-dir|agents|clear|color|config|effort|export|fast|login|mcp|model|permissions|plugin|rename|resume|theme"
)
_ECHO = r"(?:<command-message>[^<]*</command-message>\s*)?"
_COMMAND = (
    rf"{_ECHO}<command-name>(?P<name>{{}})</command-name>\s*{_ECHO}<command-args>(?P<args>{{}})</command-args>\s*"
)
_NOTIFICATION = (
    r"<task-notification>(?P<body>.*?)</task-notification>(?P<gap>\s*)"
    r"(?:(?:Read the output file|Full transcript available)[^\n]*)?"
)

IN_RESULTS = [block(REMINDER, NOTED, holding=f"{_NEEDED}|\\s*The user sent "), block(REMINDER)]
IN_PROMPTS = [
    form(rf"<{REMINDER}>{_INTERJECTION}</{REMINDER}>(?P<gap>\s*)", r"\g<said>\g<gap>", r"\g<said>"),
    *IN_RESULTS,
    form(_COMMAND.format(f"/(?:{_SETTINGS})", ".*?")),
    form(_COMMAND.format("[^<]*", r"\s*(?!</command-args>)\S.*?"), "\\g<name> \\g<args>\n", r"\g<args>"),
    block("command-(?:name|message|args|contents)|local-command-\\w+|user-prompt-submit-hook|session-start-hook"),
    block("bash-input", rf"<{NOTE}>The user ran: \g<body></{NOTE}>\g<gap>"),
    block("bash-std(?:out|err)", holding=r"\s*</bash-"),
    block("bash-std(?:out|err)", NOTED),
    form(_NOTIFICATION, NOTED),
    block(r"ide_\w+|system[_-]instruction", WHOLE),
    form(r"(?:\[Request interrupted by user[^\]\n]*\]|Caveat: The messages below were generated[^\n]*)\s*"),
    form(r"(?:Warmup|quota)\s*\Z", WHOLE),
    form(r"Tool loaded\.\s*\Z"),
    form(
        r"(?:Base directory for this skill: |\w+ hook feedback:|This session is being continued from a prev).*", WHOLE
    ),
]
