import shutil
import subprocess
from pathlib import Path


def test_git_ignores_where_the_docs_have_secrets_and_transcripts_put(tmp_path):
    shutil.copy(Path(__file__).parents[2] / ".gitignore", tmp_path)
    subprocess.run(["git", "init", "--quiet"], check=True)
    paths = [".env", "deploy/.env", "deploy/landing/session.jsonl", "lakehouse/lakehouse.json"]
    ignored = subprocess.run(["git", "check-ignore", *paths, "deploy/compose.yaml"], capture_output=True, text=True)
    assert ignored.stdout.split() == paths
