"""Opt-in, as root on Linux with Debian's cron installed: RETAIN_TEST_CRON=1 pytest tests/test_real_cron.py

The daemon runs in namespaces of its own, where the spool, the system's crontabs and the user list are scratch copies.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

import retain
from world import Claude

SCRIPT = r"""
set -eu
cd "$SCRATCH"
cp /etc/passwd /etc/shadow . && : > crontab
echo "throwaway:x:54321:54321::$SCRATCH/home:/bin/sh" >> passwd && echo 'throwaway:*:20000:0:99999:7:::' >> shadow
for name in passwd shadow crontab; do mount --bind $name /etc/$name; done
for folder in /var/spool/cron /etc/cron.d /run; do mount -t tmpfs -o mode=755 none $folder; done
install -d -m 1730 -g crontab /var/spool/cron/crontabs
mount --bind "$BASE" python && mount --bind "$PACKAGES" packages && mount --bind "$SOURCE" source
chown -R 54321:54321 home

as_user() {
    setpriv --reuid 54321 --regid 54321 --clear-groups env -i HOME="$SCRATCH/home" PATH=/usr/bin:/bin LANG=C.UTF-8 \
        RETAIN_MANAGED_SETTINGS_DIR="$SCRATCH/managed" \
        RETAIN_DATA_DIR="$SCRATCH/home/$ODD" "$SCRATCH/$ODD/bin/python" -P -m retain "$@"
}
python/bin/python3 -m venv --without-pip "$ODD"
site=$(echo "$ODD"/lib/*/site-packages)
echo "$SCRATCH/packages" > "$site/packages.pth"
cp -r source/retain "$site/retain" && cp -r source/policies "$site/retain/policies"
as_user init --archive "$SCRATCH/home/archive" --allow-same-volume --allow-volatile --yes >&2
as_user schedule install --backend cron --at "$(date -d '+70 seconds' +%H:%M)" --yes >&2
[ ! -d /etc/claude-code ] || mount -t tmpfs none /etc/claude-code  # the job does not get our variables
cron -f &
for _ in $(seq 75); do
    as_user schedule status --json | grep -q '"outcome": "moved"' && break
    sleep 2
done
as_user status --json
"""


@pytest.mark.skipif(not os.environ.get("RETAIN_TEST_CRON"), reason="RETAIN_TEST_CRON is not set")
def test_a_real_cron_daemon_fires_the_job():
    scratch = Path(tempfile.mkdtemp())  # the throwaway user cannot enter pytest's own folders
    scratch.chmod(0o755)
    for name in ("python", "packages", "source"):
        (scratch / name).mkdir()
    claude = Claude(scratch / "home/.claude")
    claude.session(40)
    variables = {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": str(scratch),
        "SCRATCH": str(scratch),
        "ODD": "a b%d 'é\" \\\\ \\%",
        "BASE": sys.base_prefix,
        "PACKAGES": sysconfig.get_path("purelib"),
        "SOURCE": str(Path(retain.__file__).parent.parent),
    }
    command = ["unshare", "--mount", "--pid", "--net", "--fork", "--mount-proc", "--kill-child", "bash", "-c", SCRIPT]
    try:
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=240)
        assert done.returncode == 0, done.stderr
        schedule = json.loads(done.stdout)["schedule"]
        assert schedule["state"] == "working", schedule
        assert "Moved 4 files" in schedule["detail"]
        assert claude.contents() == {}
    finally:
        shutil.rmtree(scratch)
