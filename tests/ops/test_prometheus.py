import re

import pytest
import yaml

from tests.ops.programs import OPS, ROOT, run


def test_the_rules_pass_their_unit_tests():
    assert "SUCCESS" in run("promtool", "test", "rules", OPS / "prometheus/rules.test.yml")


def test_each_rule_links_to_its_runbook_entry():
    entries = re.findall(r"(?m)^## (\w+)$", (ROOT / "docs/runbook.md").read_text(encoding="utf-8"))
    groups = yaml.safe_load((OPS / "prometheus/rules.yml").read_bytes())["groups"]
    links = {r["alert"]: r["annotations"]["runbook_url"] for g in groups for r in g["rules"]}
    assert links == {entry: f"docs/runbook.md#{entry.lower()}" for entry in entries}


@pytest.mark.parametrize("folder", ["prometheus", "docker"])
def test_each_configuration_is_valid_beside_the_rules(folder, tmp_path):
    for path in (OPS / folder / "prometheus.yml", OPS / "prometheus/rules.yml"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    assert "8 rules found" in run("promtool", "check", "config", tmp_path / "prometheus.yml")
