import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.errors import InputError
from sediment_assets.export.bundle.files import open_bundle, write_bundle
from sediment_resources.objects import objects_at


def test_a_bundle_on_s3_is_made_by_its_manifest(s3, org, lake):
    org.call("session", [said("user", "Hello")], said("assistant", "Hello"))
    build, there, here = lake.build(), objects_at(lake.store.objects.uri("handed/one")), objects_at("local")
    there.put("rollouts.jsonl", b'{"mine": 1}')
    with pytest.raises(InputError, match="exists already"):
        write_bundle(build, there.root)
    there.put("rollouts.jsonl", b'{"record_json":"what a failed attempt left"}')
    with pytest.raises(InputError, match=r"manifest\.json: is missing"):
        open_bundle(lake.store, there.root)
    for target in (there, here):
        write_bundle(build, target.root)
    assert {key: there.get(key) for key in there.keys("")} == {key: here.get(key) for key in here.keys("")}
    assert open_bundle(lake.store, there.root).rows("nemo_gym_rollouts").height == 1
    with pytest.raises(InputError, match="exists already"):
        write_bundle(build, there.root)
