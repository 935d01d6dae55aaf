"""Who wrote what, and what of it shipped."""

from sediment_assets.contracts import artifacts, shipped_rows
from sediment_assets.derive import attribution, branches, carriers, edits, survival
from sediment_assets.exports import shipped
from sediment_assets.exports.lenient_chat import LenientMapper
from sediment_assets.pipeline.step import Step, derived_table, training_table

STEPS: dict[str, Step] = {
    "judged_edits": Step(edits.judged_edits),
    "branch_commits": Step(branches.branch_commits),
    "edited_files": Step(branches.edited_files),
    "carried_lines": Step(carriers.carried_lines),
    "edit_survivals": derived_table(survival.edit_survivals, shipped_rows.EditSurvival),
    "changed_code": Step(attribution.changed_code),
    "attributions": derived_table(attribution.attributions, artifacts.Attribution),
    "sft_shipped": training_table(shipped.sft_shipped, shipped_rows.ShippedSample, mapper=LenientMapper),
}
