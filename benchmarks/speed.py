"""Time the commands, small and ten times as large, and side by side with Caliper.

    python benchmarks/speed.py PATH/TO/caliper

Caliper (`pip install caliper-eval==0.21.0`) goes in a virtual environment of its own. Both tools
drive the same stub in the place of the pi CLI. Run it on an idle machine.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from stub_project import COMMAND, Timing, timed, write_program, write_skill

ASSERTION = "assert open('out.txt').read() == 'right'"
USAGE = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 1) | {"cost": {"total": 0}}
REPLY = {"role": "assistant", "content": [{"type": "text", "text": "Done."}], "usage": USAGE}
REPLY |= {"model": "stub", "provider": "stub", "stopReason": "stop"}
EVENTS = ({"type": "message_end", "message": REPLY}, {"type": "agent_end", "messages": [REPLY]})
STUB_PI = f"""case "$1" in auth) echo stub-key-012345; exit;; --version) echo 1.11.0; exit;; esac
printf right >out.txt
printf '%s\\n' '{json.dumps(EVENTS[0])}' '{json.dumps(EVENTS[1])}'"""
# Passes every other task, and all of them once the skill has the proposer's line.
AGENT = """case "$(cat)" in *[02468]) printf right >out.txt;; esac
if grep -q Twice "$CALIPER_SKILLS_DIR/jobs/SKILL.md"; then printf right >out.txt; fi"""
PROPOSER = (
    """cat >/dev/null; echo '{"edits": [{"old": "", "new": "Twice.", "why": "", "tasks": []}]}'"""
)


def typical(folder: Path, *command: object, repeats: int = 1) -> Timing:
    runs = [timed(folder, *command) for _ in range(repeats)]
    return Timing(*(median(getattr(r, name) for r in runs) for name in ("wall", "cpu", "peak_mb")))


def side_by_side(folder: Path, caliper: str) -> None:
    write_program(folder / "bin/pi", STUB_PI)
    suite, tools = write_skill(folder, 10, ASSERTION), (COMMAND, caliper)
    print(f"{'':24}{'caliper-opt':>12}{'Caliper':>12}")
    for name, arguments in (("--help", ["--help"]), ("validate", ["validate", suite])):
        times = [typical(folder, tool, *arguments, repeats=15).wall for tool in tools]
        print(f"{name + ', ms':24}{1000 * times[0]:12.0f}{1000 * times[1]:12.0f}")
    each = []
    for tool in tools:
        run = (tool, "run", suite, "--model", "pi:stub/stub", "--k")
        few, many = (typical(folder, *run, k, repeats=3).cpu for k in (2, 22))
        each.append((many - few) / 200)
    print(f"{'CPU a trial, ms':24}{1000 * each[0]:12.1f}{1000 * each[1]:12.1f}")


def commands_at(tasks: int) -> dict[str, Timing]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_skill(folder, tasks, ASSERTION)
        agent = f"cmd:{write_program(folder / 'agent', AGENT)}"
        proposer = f"cmd:{write_program(folder / 'proposer', PROPOSER)}"
        (folder / "caliper-opt.toml").write_text(
            f"model = '{agent}'\nproposer-model = '{proposer}'"
        )
        commands = (
            "validate jobs",
            "audit jobs --free",
            "run jobs --k 2",
            "compare jobs jobs --k 1",
            f"improve jobs --max-trials {8 * tasks}",
            *("resume", "status", "history", "show", "diff", "report", "apply", "blame jobs"),
        )
        timings = {line.split()[0]: timed(folder, COMMAND, *line.split()) for line in commands}
        program = "import caliper_opt; caliper_opt.evaluate('jobs', k=2)"
        return timings | {"evaluate()": timed(folder, sys.executable, "-c", program)}


def scaling(tasks: int = 30) -> None:
    small, large = commands_at(tasks), commands_at(10 * tasks)
    print(f"\n{'':12}{f'{tasks} tasks':>18}{f'{10 * tasks} tasks':>18}")
    for name in small:
        cells = (f"{t.wall:8.2f} s{t.peak_mb:5.0f} MB" for t in (small[name], large[name]))
        print(f"{name:12}{''.join(cells)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        side_by_side(Path(place), sys.argv[1])
    scaling()
