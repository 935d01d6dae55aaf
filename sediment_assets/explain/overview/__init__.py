"""The HTML report: whether to train on a build, on one page with no prompt, no code and no script."""
