"""GitHub's formats: `gh` exports, webhook bodies, and the REST objects that the poller shares with them."""
