"""Who wrote what."""

from sediment_assets.contracts import artifacts
from sediment_assets.derive import attribution
from sediment_assets.pipeline.step import Step, derived_table

STEPS: dict[str, Step] = {
    "changed_code": Step(attribution.changed_code),
    "attributions": derived_table(attribution.attributions, artifacts.Attribution),
}
