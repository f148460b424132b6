"""Opt-in, as root on Linux with Debian's cron installed: RETAIN_TEST_CRON=1 pytest tests/schedule/test_real_cron.py

The daemon runs in namespaces of its own, where the spool, the system's crontabs and the user list are scratch copies.
"""

import json
import os

import pytest
import throwaway_user

from world import Claude

SCRIPT = r"""
: > crontab && mount --bind crontab /etc/crontab
for folder in /var/spool/cron /etc/cron.d; do mount -t tmpfs -o mode=755 none $folder; done
install -d -m 1730 -g crontab /var/spool/cron/crontabs

retain schedule install --backend cron --at "$(date -d '+70 seconds' +%H:%M)" --yes >&2
cron -f &
wait_for_a_move
retain status --json
"""


@pytest.mark.skipif(not os.environ.get("RETAIN_TEST_CRON"), reason="RETAIN_TEST_CRON is not set")
def test_a_real_cron_daemon_fires_the_job():
    with throwaway_user.scratch_folder() as scratch:
        claude = Claude(scratch / "home/.claude")
        claude.session(40)
        schedule = json.loads(throwaway_user.run(scratch, SCRIPT))["schedule"]
        assert schedule["state"] == "working", schedule
        assert "Moved 4 files" in schedule["detail"]
        assert claude.contents() == {}
