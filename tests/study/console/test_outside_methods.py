"""The console shows programs and hosted models, and cannot define them."""

import pytest
import tomlkit

from study.actions import methods
from study.common.actor import Actor, Via, acting
from tests.support.console import upload

COMMAND = {"command": ["draw"], "directory": "/opt/draw"}
ENDPOINT = {"endpoint": "http://127.0.0.1:9/v1", "model": "owner/painter"}


@pytest.mark.parametrize(("kind", "settings"), [("command", COMMAND), ("endpoint", ENDPOINT)])
def test_neither_a_form_nor_an_upload_defines_one(ada, own_study, kind, settings):
    study = own_study(opened=False)
    assert ada.client.post(f"/console/studies/trial/methods/new/{kind}/", {"method-name": "x"}).status_code == 404
    tables = {name: {"kind": kind} | settings for name in ("x", "y")}
    text = tomlkit.dumps({"slug": "other", "prompts": study.pool.name, "methods": tables})
    ada.post("new/file/", file=upload("study.toml", text))
    assert "only from the command line" in ada.text

    with acting(Actor(Via.COMMAND)):
        method = methods.save_method(study, "own", kind, settings)
    for page in ("methods/", f"methods/{method.pk}/", "methods/new/sample/", "generation/", "gallery/", ""):
        assert ada.client.get(f"/console/studies/trial/{page}").status_code == 200
    posted = {"method-command": '["other"]', "method-directory": "/opt/draw", "method-timeout": 5}
    ada.post(
        f"studies/trial/methods/{method.pk}/", **posted, **{f"method-{key}": value for key, value in ENDPOINT.items()}
    )
    assert study.methods.get(name="own").settings == method.settings
