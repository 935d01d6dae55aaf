"""The files that commits delete."""

import polars as pl

from sediment_assets.engine.services import History, Memo
from sediment_assets.engine.table import step
from sediment_assets.frames import COMMIT, Derived
from sediment_assets.tables.fields import CommitId

_DELETED = pl.Schema(dict.fromkeys(COMMIT, pl.String()) | {"file_path": pl.List(pl.String)})


class DeletedFile(CommitId):
    file_path: str


@step(DeletedFile, scope="repository")
def deleted_files(branch_commits: pl.DataFrame, attributions: pl.DataFrame, history: History, memo: Memo) -> Derived:
    """Each file that a commit deletes and does not rename, from its repository's first attributed commit on."""
    attributed = pl.struct(COMMIT).is_in(attributions.select(COMMIT).to_struct().implode())
    since = pl.col("place") > pl.col("place").filter(attributed).min().over("repository")
    commits = branch_commits.filter(since, pl.col("parents").list.len() == 1)

    def compute(new: pl.DataFrame) -> pl.DataFrame:
        rows = []
        for (repository,), asked in commits.join(new, on=COMMIT).group_by("repository"):
            changes = history.changes(repository, asked.select(pl.col("parents").list.first(), "commit_sha").rows())
            gone = {
                span: [path for path, _, blob in files if not blob.strip("0")]
                for span, files in changes
                if files is not None
            }
            renames = dict(history.renames(repository, [span for span, paths in gone.items() if paths]))
            for span, paths in gone.items():
                if (moved := renames.get(span, {})) is not None:
                    rows.append((repository, span[1], [path for path in paths if path not in moved]))
        return pl.DataFrame(rows, _DELETED, orient="row")

    return Derived(memo("deleted_files", commits.select(COMMIT), _DELETED, compute).explode("file_path").sort(pl.all()))
