"""A user who exists only inside a test's namespaces, with a home and an installation of retain. It needs root."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

import retain

UID = 54321
NAMESPACES = ["unshare", "--mount", "--pid", "--net", "--cgroup", "--fork", "--mount-proc", "--kill-child"]
# The start of each script. It leaves `as_user`, which runs a command, and `retain`. $EXPORTED adds to their variables.
_PRELUDE = r"""
set -eu
cd "$SCRATCH"
cp /etc/passwd /etc/shadow .
echo "throwaway:x:$ID:$ID::$SCRATCH/home:/bin/sh" >> passwd && echo 'throwaway:*:20000:0:99999:7:::' >> shadow
for name in passwd shadow; do mount --bind $name /etc/$name; done
mount -t tmpfs -o mode=755 none /run
install -d -m 700 -o $ID /run/user/$ID
mount --bind "$BASE" python && mount --bind "$PACKAGES" packages && mount --bind "$SOURCE" source
chown -R $ID:$ID home

python/bin/python3 -m venv --without-pip "$ODD"
site=$(echo "$ODD"/lib/*/site-packages)
echo "$SCRATCH/packages" > "$site/packages.pth"
cp -r source/retain "$site/retain" && cp -r source/policies "$site/retain/policies"

as_user() {
    setpriv --reuid $ID --regid $ID --clear-groups env -i HOME="$SCRATCH/home" PATH=/usr/bin:/bin LANG=C.UTF-8 \
        XDG_RUNTIME_DIR=/run/user/$ID ${EXPORTED:-} "$@"
}
retain() {
    as_user RETAIN_DATA_DIR="$SCRATCH/home/$ODD" "$SCRATCH/$ODD/bin/python" -P -m retain "$@"
}
wait_for_a_move() {
    for _ in $(seq 75); do
        retain schedule status --json | grep -q '"outcome": "moved"' && break
        sleep 2
    done
}
retain init --archive "$SCRATCH/home/archive" --allow-same-volume --allow-volatile --yes >&2
"""


@contextmanager
def scratch_folder():
    scratch = Path(tempfile.mkdtemp())  # the throwaway user cannot enter pytest's own folders
    try:
        scratch.chmod(0o755)
        for name in ("python", "packages", "source", "home"):
            (scratch / name).mkdir()
        yield scratch
    finally:
        shutil.rmtree(scratch)


def run(scratch, script, cgroup=None):
    """Run a shell script as root in new namespaces, whose end stops all that it started. Returns its output."""
    variables = {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": str(scratch),
        "SCRATCH": str(scratch),
        "ID": str(UID),
        "ODD": "a b%d 'é\" \\\\ \\%",
        "BASE": sys.base_prefix,
        "PACKAGES": sysconfig.get_path("purelib"),
        "SOURCE": str(Path(retain.__file__).parent.parent),
    }

    def join_cgroup():
        if cgroup:
            (cgroup / "cgroup.procs").write_text(str(os.getpid()))

    command = [*NAMESPACES, "bash", "-c", _PRELUDE + script]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=240, preexec_fn=join_cgroup)
    assert done.returncode == 0, done.stderr
    return done.stdout
