"""Who wrote what, and what of it shipped."""

from sediment_assets.contracts import artifacts, shipped_rows
from sediment_assets.derive import attribution, branches, carriers, commit_links, edits, survival
from sediment_assets.exports import shipped
from sediment_assets.exports.lenient_chat import LenientMapper
from sediment_assets.pipeline.step import Step, derived_table, training_table

STEPS: dict[str, Step] = {
    "judged_edits": Step(edits.judged_edits),
    "branch_commits": Step(branches.branch_commits),
    "edited_files": Step(branches.edited_files),
    "carried_lines": Step(carriers.carried_lines),
    "edit_survivals": derived_table(survival.edit_survivals, shipped_rows.EditSurvival),
    "printed_shas": Step(commit_links.printed_shas),
    "commit_links": derived_table(commit_links.commit_links, shipped_rows.CommitLink),
    "candidate_commits": Step(attribution.candidate_commits),
    "changed_code": Step(attribution.changed_code),
    "attributions": derived_table(attribution.attributions, artifacts.Attribution),
    "sft_shipped": training_table(shipped.sft_shipped, shipped_rows.ShippedSample, mapper=LenientMapper),
}
