"""The reports that compare models and inspect training sets."""

from typing import Annotated, Literal

from sediment_assets.explain.reports.upstream_shapes import AbandonmentSummary, Counters, Distribution, Rate, Skips
from sediment_assets.shapes.scalars import OrgId
from sediment_assets.shapes.shape import Shape, about

Metric = Literal["attribution_rate", "ci_pass_rate", "acceptance_rate"]
Abandonment = Annotated[AbandonmentSummary, about("The work that was abandoned.")]
Fates = Annotated[Counters, about("Observed edits, by fate.")]
GenerationKey = Annotated[str, about("The generation that was read.")]


class Proportion(Shape):
    """A rate, with its 95% Wilson interval. Without trials, all three are null."""

    count: int = about("The successes.")
    total: int = about("The trials.")
    rate: Rate
    low: float | None = about("The interval's lower end.")
    high: float | None = about("Its upper end.")


class Cost(Shape):
    """What a model's calls cost in one currency."""

    currency: str = about("The currency.")
    amount: str = about("The exact sum, as a decimal string.")
    priced_calls: int = about("The calls in that sum.")


class ModelOutcomes(Shape):
    """What became of one model's calls."""

    model: str | None = about("The model; null for calls that name none.")
    calls: int = about("Its calls.")
    sessions: int = about("Their sessions.")
    input_tokens: int = about("The input tokens that were reported.")
    output_tokens: int = about("The output tokens.")
    attribution_rate: Proportion = about("Of its calls, those that won a file of a commit.")
    ci_pass_rate: Proportion = about("Of the commits with a verdict in which it won a file, those that passed.")
    acceptance_rate: Proportion = about("Of the decisions on its calls, those that took the edit.")
    explicit_accepts: int = about("Decisions in which a person took the edit.")
    explicit_rejects: int = about("Those in which a person refused it.")
    mean_similarity: float | None = about("The mean score of its attributions.")
    fates: Fates
    failures_by_workflow: Counters = about("The commits that failed each workflow.")
    training_rows: Counters = about("Its rows in each SFT table.")
    costs: list[Cost] = about("What its priced calls cost, in each currency.")
    unpriced_calls: Counters = about("The calls that are in no sum: no_price, no_cache_price or tokens_unreported.")


class Comparison(Shape):
    """One rate of two models. If either has no trial, the statistics are null."""

    metric: Metric = about("The rate.")
    first_model: str = about("One model.")
    second_model: str = about("The other.")
    first: Proportion = about("The first model's rate.")
    second: Proportion = about("The second's.")
    difference: float | None = about("The first rate less the second.", default=None)
    low: float | None = about("The lower end of Newcombe's 95% interval for that.", default=None)
    high: float | None = about("Its upper end.", default=None)
    p_value: float | None = about("Of Fisher's exact test, two-sided.", default=None)
    adjusted_p_value: float | None = about("By Benjamini and Hochberg, over all the report's tests.", default=None)
    significant: bool | None = about("Whether that is under 0.05.", default=None)


class ModelReport(Shape, schema="derived-artifacts/model-report/v1", own=True):
    """Outcomes and costs by model."""

    org_id: OrgId
    generation: GenerationKey
    as_of: str | None = about("The time of the newest fact.")
    since_days: int | None = about("How many days before that the calls may lie; null for all.")
    price_manifest_id: str | None = about("The id of the prices; null without any.")
    price_manifest_digest: str | None = about("The SHA-256 of their canonical form.")
    models: list[ModelOutcomes] = about("By name.")
    comparisons: list[Comparison] = about("The tests that were asked for.")
    abandonment: Abandonment


class TrainingSet(Shape):
    """The rows of one recipe."""

    recipe: str = about("The recipe, which names the table too.")
    rows: int = about("Its rows.")
    by_model: Counters = about("Rows by the model that wrote them.")
    by_split: Counters = about("Rows by side of the holdout.")
    confidence: dict[str, Distribution] = about("`label_confidence`, for each kind of evidence that admitted rows.")
    prompts_in_both_splits: int = about("Prompts that occur in train and in eval.")
    leak_examples: list[list[str]] = about("For some of those, a call of the eval side and one of the train side.")
    skipped: Skips


class NearDuplicate(Shape):
    """Two DPO requests in which people wrote nearly the same words."""

    inference_call_ids: list[str] = about("A chosen call of each.")
    similarity: float = about("The Jaccard index of their tokens.")


class Buckets(Shape):
    """The requests that gave DPO pairs."""

    sizes: Distribution = about("The labelled calls that each has.")
    capped: int = about("Those that could have given more pairs than they may.")
    near_duplicate_threshold: float = about("The least similarity of near duplicates.")
    near_duplicates: int = about("The buckets that have one.")
    near_duplicate_examples: list[NearDuplicate] = about("The most alike.")


class DatasetDiagnosticsReport(Shape, schema="derived-artifacts/dataset-diagnostics-report/v1", own=True):
    """What an SFT and a DPO export would hold, and what could be wrong with them."""

    org_id: OrgId
    generation: GenerationKey
    sft: TrainingSet = about("The SFT rows.")
    dpo: TrainingSet = about("The DPO pairs.")
    dpo_buckets: Buckets = about("The requests behind the pairs.")
    abandonment: Abandonment
    fates: Fates
