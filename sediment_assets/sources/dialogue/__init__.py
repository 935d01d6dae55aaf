"""What the readers of Gemini CLI, OpenCode, Pi, Copilot CLI and Cursor share: from turns to facts."""
