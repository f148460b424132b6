import re
from pathlib import Path

import pytest

from world import configure, retain

ROOT = Path(__file__).parent.parent
POLICIES = (ROOT / "docs/policies.md").read_text(encoding="utf-8")
S = "0a1b2c3d-0000-4000-8000-00000000abcd"
ROWS = re.findall(r"^\| (`.*`) \| (byproduct|knowledge|unknown) \| `([^`]+)`", POLICIES, re.MULTILINE)


@pytest.mark.parametrize(("paths", "verdict", "rule"), ROWS)
def test_each_documented_path_has_its_verdict(claude, paths, verdict, rule):
    for path in re.findall("`([^`]+)`", paths):
        said = retain("explain", claude.write(re.sub(r"\bS\b", S, path).replace("*", "x"), "{}"), "--json").json
        assert (said["verdict"], said["rule"][: len(rule)]) == (verdict, rule)


def test_the_example_configuration_loads(claude):
    configure(re.search(r"```toml\n(.*?)```", POLICIES, re.DOTALL)[1])
    assert retain("explain", "telemetry/a.json", "--json").json["rule"] == "telemetry"
