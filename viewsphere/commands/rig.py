"""`viewsphere rig`"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from viewsphere.commands._rig_serving import add_keys, add_serve
from viewsphere.commands._signals import interrupted_by_signals
from viewsphere.commands.calibrate import write_board
from viewsphere.options import add_square, pdf
from viewsphere.progress import progress_bar

if TYPE_CHECKING:
    from acquisition.check import Finding


def register(subparsers: argparse._SubParsersAction) -> None:
    rig = subparsers.add_parser("rig", help="set up, check, calibrate, serve or simulate a rig")
    commands = rig.add_subparsers(title="commands", metavar="COMMAND", required=True)

    new = commands.add_parser("new", help="start a rig file from a commented one")
    new.add_argument("kind", metavar="KIND", help="such as grbl, marlin, ciclop, zaber, webcam or simulated")
    new.add_argument("rig", type=Path, metavar="RIG.yaml", help="the file to write")
    new.set_defaults(run=_new)

    check = commands.add_parser(
        "check",
        help="try every device, and say which setting mends what is wrong",
        description="Try every device, home the rig and turn the table once. Put a printed object on it first.",
    )
    check.add_argument("rig", nargs="?", metavar="RIG.yaml", help="without it, only list ports and cameras")
    check.add_argument("--json", action="store_true", help="print one JSON line for each finding")
    check.set_defaults(run=_check)

    calibrate = commands.add_parser(
        "calibrate",
        help="measure the camera, the table's axis and their distance",
        description="Print the board, lay it on the table, then run this with the rig file. The rig homes and moves.",
    )
    what = calibrate.add_mutually_exclusive_group(required=True)
    what.add_argument("rig", nargs="?", metavar="RIG.yaml")
    what.add_argument("--board", type=pdf, metavar="FILE.pdf", help="write the board to print")
    add_square(calibrate)
    calibrate.set_defaults(run=_calibrate)

    add_serve(commands)
    add_keys(commands)

    simulate = commands.add_parser(
        "simulate",
        help="emulate a rig's hardware behind real serial ports",
        description="Emulate a rig's hardware in real time, and print the path of a rig file that reaches it.",
    )
    simulate.add_argument("rig", nargs="?", default="grbl", metavar="RIG.yaml", help="default: the shipped grbl")
    simulate.add_argument("--out", type=Path, metavar="FILE", help="where to put that rig file while this runs")
    on_table = simulate.add_mutually_exclusive_group()
    on_table.add_argument("--object", metavar="NAME", help="a built-in object or a mesh file (default: mug)")
    on_table.add_argument("--board", action="store_true", help="lay the calibration board on the table instead")
    simulate.set_defaults(run=_simulate)


def _new(options: argparse.Namespace) -> None:
    from drivers.errors import RigFileError
    from viewsphere.rigs import shipped_config

    if options.rig.exists():
        raise RigFileError(f"{options.rig} is there already. Choose another name.")
    options.rig.write_bytes(shipped_config(options.kind).read_bytes())
    print(f"Edit {options.rig}, then run: viewsphere rig check {options.rig}")


def _check(options: argparse.Namespace) -> int:
    from acquisition.check import list_devices
    from viewsphere.rig_setup import check_rig

    with interrupted_by_signals(), ExitStack() as bar:
        draw = bar.enter_context(progress_bar("Turning the table", "steps"))

        def progress(done: int, total: int) -> None:
            draw(done, total)
            if done == total:
                bar.close()  # or the findings would be printed into it

        findings = check_rig(options.rig, progress=progress) if options.rig else list_devices()
        return _report(findings, as_json=options.json)


def _calibrate(options: argparse.Namespace) -> int:
    from viewsphere.rig_setup import calibrate_rig

    if options.board:
        write_board(options)
        return 0
    with interrupted_by_signals(), progress_bar("Calibrating") as progress:
        measured, findings = calibrate_rig(options.rig, square_mm=options.square, progress=progress)
    camera, (right, down, _) = measured.calibration.intrinsics, measured.calibration.pivot_mm
    distance = measured.calibration.distance_mm
    print(f"{measured.views} views of the board fit within {measured.error_px:.2f} pixels.")
    print(f"Focal length {camera.fx:.1f} pixels, principal point ({camera.cx:.1f}, {camera.cy:.1f}).")
    print(f"Distance {distance:.1f} mm; the pivot is {right:z.1f} mm right and {down:z.1f} mm down.")
    return _report(findings)


def _simulate(options: argparse.Namespace) -> None:
    from viewsphere.rig_setup import SIMULATED_SQUARE_MM, lay_board, simulate_rig

    with interrupted_by_signals(), tempfile.TemporaryDirectory(prefix="viewsphere-") as folder:
        out = options.out or Path(folder) / "rig.yaml"
        pinned = {"object": options.object} if options.object else {}
        with simulate_rig(options.rig, out, **pinned) as hardware, suppress(KeyboardInterrupt):
            for name in hardware.cables:
                print(f"{name} is on {hardware.pty(name)}", file=sys.stderr)
            if options.board:
                lay_board(hardware)
            command = f"calibrate {out} --square {SIMULATED_SQUARE_MM:g}" if options.board else f"check {out}"
            print(f"Try: viewsphere rig {command}\nCtrl-C stops the simulation.", file=sys.stderr)
            print(out, flush=True)
            while True:
                time.sleep(3600)


def _report(findings: "Iterable[Finding]", *, as_json: bool = False) -> int:
    problems = []
    for finding in findings:
        line = f"{finding.level:8} {finding.topic}: {finding.message}"
        print(json.dumps(vars(finding)) if as_json else line, flush=True)
        problems += [finding] if finding.level == "problem" else []
    if problems:
        more = f" ({len(problems) - 1} more in the findings.)" if len(problems) > 1 else ""
        print(f"viewsphere: {problems[0].topic}: {problems[0].message}{more}", file=sys.stderr)
    return int(bool(problems))
