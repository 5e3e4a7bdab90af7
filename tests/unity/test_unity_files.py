"""What Unity needs of the package and the sample, apart from their C#."""

import json
import re
from pathlib import Path

import yaml

import fastagents

ROOT = Path(__file__).resolve().parents[2]
PACKAGE, SAMPLE = ROOT / "unity_package", ROOT / "unity_sample_project"


def test_every_asset_has_a_meta_file_with_its_own_guid():
    """Unity ignores a file without one in a package from git."""
    paths = {path for folder in (PACKAGE, SAMPLE / "Assets") for path in folder.rglob("[!.]*")}
    metas = {path for path in paths if path.suffix == ".meta"}
    assert {path.with_suffix("") for path in metas} == paths - metas
    guids = {re.search(r"^guid: ([0-9a-f]{32})$", path.read_text(), re.MULTILINE)[1] for path in metas}
    assert len(guids) == len(metas)


def test_the_sample_uses_the_package_of_this_release():
    package = json.loads((PACKAGE / "package.json").read_text())
    source = json.loads((SAMPLE / "Packages" / "manifest.json").read_text())["dependencies"][package["name"]]
    assert (SAMPLE / "Packages" / source.removeprefix("file:")).resolve() == PACKAGE
    assert package["version"] == fastagents.__version__


def test_the_sample_trains_with_the_settings_of_the_demo():
    sample, demo = (
        yaml.safe_load(path.read_text())
        for path in (SAMPLE / "config/roller.yaml", ROOT / "fastagents/demo/roller.yaml")
    )
    assert sample["behaviors"] == demo["behaviors"]


def test_the_package_brings_the_json_library_that_its_code_uses():
    assert "com.unity.nuget.newtonsoft-json" in json.loads((PACKAGE / "package.json").read_text())["dependencies"]
