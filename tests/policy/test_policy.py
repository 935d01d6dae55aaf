import hashlib

import pytest

from sediment_assets.engine.lakehouse.policies import read_policy
from sediment_assets.errors import InputError
from sediment_assets.policy.policy import Policy
from sediment_assets.policy.verifiers import parse_verifiers
from sediment_assets.shapes.text import canonical

DEFAULT = "dd6ddc485bcd1dfcdc4e70edea79f71fc5413c984642b1188d3d9087b33fd2d0"


def policy(text):
    return read_policy(f"schema_version = 1\n{text}".encode(), "p.toml")


@pytest.mark.parametrize(
    ("text", "digest"),
    [
        ("", DEFAULT),
        ("split.eval_fraction = 0", "54223dcc543d2a87"),
        ("split.eval_fraction = 0.0", "bd8061159b0ac2b9"),
        ("split.eval_fraction = 0.00001", "1d80b051884500b3"),
    ],
)
def test_digests_are_those_of_sediment(text, digest):
    assert policy(f'extends = "sediment-0.6.1"\n{text}').digest.startswith(digest)


def test_a_file_saved_on_windows_is_the_same_policy():
    assert read_policy(b"\xef\xbb\xbfschema_version = 1\r\n\r\n", "p.toml") == Policy.shipped("thorough")


def test_a_file_changes_keys_of_thorough():
    own = policy("split.eval_fraction = 0.3")
    assert not own.upstream and own.redaction and own.survival
    assert own.model_dump() == Policy.shipped().model_dump() | {"split": {"eval_fraction": 0.3, "by": "time"}}
    assert Policy.model_validate(own.model_dump()) == own


def test_a_stored_document_without_a_way_to_split_means_the_hash():
    document = Policy.shipped().model_dump() | {"split": {"eval_fraction": 0.1}}
    stored = Policy.model_validate(document)
    assert (stored.split.by, stored.model_dump()) == (None, document)


@pytest.mark.parametrize("cut", ["2026-03-01", "'2026-03-01'", "2026-03-01T01:00:00+01:00", "'2026-03-01 00:00'"])
def test_a_cut_has_one_spelling(cut):
    assert policy(f"split.cut = {cut}").split.cut == "2026-03-01T00:00:00+00:00"


def test_a_stored_document_keeps_its_digest_and_its_values_carry_over():
    document = Policy.shipped("sediment-0.6.1").model_dump()
    document["split"] = {"eval_fraction": 0.2, "keep_related": True}
    document |= {"ci": {"by_workflow": True}, "rewards": {"reverted": -2.0, "rollouts": True}}
    stored = Policy.model_validate(document)
    assert stored.outdated and stored.digest == hashlib.sha256(canonical(document).encode()).hexdigest()
    assert stored.as_thorough() == policy("split.eval_fraction = 0.2\nrewards.reverted = -2.0")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("spilt.eval_fraction = 0.1", "spilt"),
        ("split.eval_fraction = 0.6", "split.eval_fraction"),
        ("split.eval_fraction = nan", "split.eval_fraction"),
        ("split.eval_fraction = false", "split.eval_fraction"),
        ("attribution.max_commits_per_push = 20.0", "max_commits_per_push"),
        ("ci.by_workflow = false", "ci"),
        ("redaction.secrets = false", "redaction.secrets"),
        ('extends = "default"', "extends.*'thorough' or 'sediment-0.6.1'"),
        ('extends = "sediment-0.6.1"\nrewards.reverted = 0.0', "rewards is not a key of sediment-0.6.1"),
        ("split.cut = 'soon'", "split.cut"),
        ("split.cut = 2026-03-01\nsplit.by = 'hash'", "a cut needs by = 'time'"),
        ('extends = "sediment-0.6.1"\nsplit.by = "time"', "split.by is not a key of sediment-0.6.1"),
        ("split = [", "not valid TOML"),
    ],
)
def test_a_bad_policy_names_the_file_and_the_cause(text, cause):
    with pytest.raises(InputError, match=f"p.toml.*{cause}"):
        policy(text)


def test_a_bad_verifier_entry_is_left_out_with_a_warning(caplog):
    content = b'[repos]\n"O/R" = {verification_command = " make "}\nbad = {verification_command = "x"}'
    assert parse_verifiers(content, "v.toml") == {"o/r": "make"}
    assert "'bad' is ignored" in caplog.text


@pytest.mark.parametrize("content", [b"[repos", b"[other]"])
def test_a_broken_verifier_file_is_refused(content):
    with pytest.raises(InputError, match=r"v\.toml"):
        parse_verifiers(content, "v.toml")
