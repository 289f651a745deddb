import pytest
import yaml

from viewsphere.pytest_plugin import simulated_rig  # noqa: F401
from viewsphere.rigs import shipped_config


def merged(base, changes):
    """None removes a key."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        else:
            nested = isinstance(value, dict) and isinstance(base.get(key), dict)
            result[key] = merged(base[key], value) if nested else value
    return result


@pytest.fixture
def rig_file(tmp_path):
    """Writes a shipped rig file with some changes."""

    def write(name, **changes):
        path = tmp_path / "rig.yaml"
        content = merged(yaml.safe_load(shipped_config(name).read_text(encoding="utf-8")), changes)
        path.write_text(yaml.safe_dump(content, sort_keys=False))
        return path

    return write
