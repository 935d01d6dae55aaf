"""Why a call, session, commit or pull request is in a table, or is not."""
