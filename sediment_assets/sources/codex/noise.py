"""What Codex adds to a conversation. The first form that matches holds."""

from sediment_assets.sources.noise import NOTED, WHOLE, block, form

IN_PROMPTS = [
    block("turn_aborted"),
    block("subagent_notification|user_shell_command", NOTED),
    block("environment_context|user_instructions|user_action|skill", WHOLE),
    form(r"(?:Approved command prefix saved:\n|Warning: apply_patch was requested via ).*"),
    form(r"# (?:Files mentioned by the user|Context from my IDE setup):.*?## My request for Codex:\s*", WHOLE),
    form(r"(?:# AGENTS\.md instructions|Another language model started to solve this problem).*", WHOLE),
    form(r"(?:<image name=[^>\n]*>|</?image>)\s*\Z", WHOLE),
]
