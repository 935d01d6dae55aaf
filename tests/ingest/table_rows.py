"""Synthetic facts of every kind that Sediment 0.6.1 has, and the rows that its tables hold for them."""

import json

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.facts.catalog import LOGGED
from sediment_assets.sources.table_rows import TABLES

TEXT = 'a "b" \\n é\t\r\n\0\ud800 😀'
RAW = {"z": [float("nan"), 1.0, 10**30], "a": TEXT, "api_key": "bearer [REDACTED_CREDENTIAL]"}
CI_TEXT = ["workflow_name", "run_url", "provider_result", "error_type", "source_event_type", "source_spec_version"]
AS_JSON = ["input_messages", "output_messages", "raw", "applied_text", "observed_file_text", "proposed", "clone_url"]
AS_JSON += ["reason", *CI_TEXT]


def order(org, call, action):
    target = {"fact_table": "inference_calls", "fact_id": call["inference_call_id"]}
    return org.add("quarantine_records", target | {"action": action, "reason": TEXT})


def one_of_each(org):
    """Also a second call, which is hidden, released and hidden again."""
    shop = org.repository("shop", repository_id="1")
    call = org.call("s", [said("user", TEXT)], wrote("t", "src\\new.py", TEXT), raw=RAW)
    org.decide(call, edit_retention_score=0.1 + 0.2, raw=RAW)
    org.about_edit("edit_observations", call, applied_text='"quoted"', observed_file_text=TEXT)
    org.about_edit("rejected_edits", call, proposed=TEXT)
    org.about_edit("retry_linkages", call, tool_name="Edit", rejected_call_id="a", accepted_call_id="b", raw=RAW)
    shop.commit({"a.py": "a\n"}, "Add")
    shop.push("s")
    shop.ci("failed", reason=TEXT, **dict.fromkeys(CI_TEXT, TEXT))
    pull = shop.fields | {"provider": "github", "pr_number": 1, "head_repo": "acme/shop", "head_ref": "a"}
    pull |= {"head_sha": shop.head, "base_ref": "main", "base_sha": shop.head}
    org.add("pull_request_revisions", pull)
    org.add("pull_request_merges", pull | {"merge_commit_sha": shop.head, "merged_at": org.now})
    org.add("repository_renames", shop.fields | {"old_repo": "acme/store", "new_repo": "acme/shop"})
    hidden = org.call("s", [], said("assistant", "customer data"))
    for action in ("quarantine", "release", "quarantine"):
        order(org, hidden, action)
    return call, hidden


def table_rows(org):
    """By Sediment's name for each table."""
    tables = {}
    for table, name in TABLES.items():
        tables[name] = []
        for revision, fact in enumerate(org.facts[table], 1):
            row = {
                column: fact[column] if column in fact else field.get_default()
                for column, field in LOGGED[table].model_fields.items()
                if not column.endswith("revision")
            }
            row |= {column: json.dumps(row[column]) for column in AS_JSON if row.get(column) is not None}
            tables[name].append(row | ({"quarantine_revision": revision} if name == "fact_quarantine" else {}))
    return tables


def everything(lake):
    """As text, since NaN does not equal itself."""
    return {table: json.dumps(lake.shown(table)) for table in TABLES}
