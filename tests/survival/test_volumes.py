import subprocess
import sys
from pathlib import Path

import pytest

from world import linux

UNSHARE = ["unshare", "-rm"]


@linux
def test_on_real_volumes(tmp_path):
    """Runs `mounted.py` in a mount namespace of its own."""
    try:
        subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "none", tmp_path], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs leave to mount a tmpfs in a namespace")
    inner = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}"]
    done = subprocess.run([*UNSHARE, *inner, Path(__file__).with_name("mounted.py")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
