import json

from generation.shapes import FOLDER, train


def test_the_script_makes_a_pipeline_of_the_shipped_form(tmp_path, draw):
    train.main(["--out", str(tmp_path), "--scenes", "8", "--autoencoder-steps", "2", "--denoiser-steps", "1"])
    assert draw("sample", str(tmp_path), "any text at all: 猫", steps=1).image.size == (64, 64)
    for name in ("unet/config.json", "vae/config.json", "scheduler/scheduler_config.json"):
        made, shipped = (json.loads((folder / name).read_text()) for folder in (tmp_path, FOLDER))
        assert {key: made[key] for key in shipped if key[0] != "_"}.items() <= shipped.items()


def test_the_shipped_pipeline_is_under_8_mb():
    assert sum(path.stat().st_size for path in FOLDER.rglob("*")) < 8e6
