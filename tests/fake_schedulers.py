"""Stand-ins for the schedulers' commands, so that no test can reach the real ones. Each keeps its job in a file."""

SCRIPTS = {
    "crontab": """
        [ "$1" = - ] && exec cat > "$state"
        [ -e "$state" ] && exec cat "$state"
        echo "no crontab for you" >&2; exit 1""",
    "systemctl": """
        case "$2" in
            enable) echo on > "$state" ;;
            disable) : > "$state" ;;
            is-*) [ -s "$state" ] ;;
        esac""",
    "launchctl": """
        case "$1" in
            bootstrap) cp "$3" "$state" ;;
            bootout) : > "$state" ;;
            print) [ -s "$state" ] ;;
        esac""",
    "schtasks": """
        case "$1" in
            /Create) iconv -f utf-16 -t utf-8 "$5" > "$state" ;;
            /Delete) : > "$state" ;;
            /Query) [ -s "$state" ] && cat "$state" ;;
        esac""",
}


def write(folder):
    folder.mkdir()
    for name, script in SCRIPTS.items():
        (folder / name).write_text(f'#!/bin/sh\nstate="$0.state"{script}\n')
        (folder / name).chmod(0o755)
