"""`viewsphere live`"""

import argparse
import itertools
import json
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from viewsphere.commands._signals import interrupted_by_signals
from viewsphere.options import (
    add_outline,
    add_robot_pose,
    add_search,
    add_threads,
    count,
    limit_threads,
    port,
    search_from,
)
from viewsphere.progress import progress_bar

if TYPE_CHECKING:
    from viewsphere.live import LiveResult

FEED_PORT = 5578


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "live",
        help="track known objects in a camera, a stream, a rig or a video",
        description="Track known objects in a camera, a stream, a rig or a video. Ctrl-C, or Q in the window, ends it.",
    )
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument(
        "--source",
        default="0",
        help="a camera's number (default: 0), a video file, a stream's address, a rig file or a served rig's address",
    )
    parser.add_argument("--frames", type=count, metavar="N", help="stop after N results")
    parser.add_argument("--keys", type=Path, metavar="FOLDER", help="the client's keys, for a rig on another machine")
    add_search(parser)
    add_robot_pose(parser)
    add_threads(parser)
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print one JSON line for each frame")
    add_outline(output)
    output.add_argument("--video", type=Path, metavar="FILE", help="write an annotated video (.mp4 or .avi)")
    output.add_argument(
        "--feed",
        type=port,
        nargs="?",
        const=FEED_PORT,
        metavar="PORT",
        help=f"publish the results over ZeroMQ on loopback (default port: {FEED_PORT}; 0 takes a free one)",
    )
    output.add_argument("--no-window", action="store_true", help="show no window, even where there is a screen")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    threads = limit_threads(options.threads)
    from recognition.model.opened import Model
    from viewsphere.live import outputs, watch
    from viewsphere.live.sources import open_source

    model, search = Model.load(options.model, threads=1), search_from(options, options.robot_pose)
    with interrupted_by_signals(), suppress(KeyboardInterrupt), ExitStack() as stack:
        window = outputs.Window() if not options.no_window and outputs.has_screen() else None
        keep_going = window.is_open if window else lambda: True
        source = open_source(options.source, model.objects, keys=options.keys, keep_going=keep_going)
        sinks: list[outputs.Feed | outputs.VideoRecorder | outputs.Window] = []
        if options.feed is not None:
            sinks.append(feed := stack.enter_context(closing(outputs.Feed(options.feed, outline=options.outline))))
            print(f"Publishing results at {feed.address}", file=sys.stderr)
        if options.video:
            recorder = outputs.VideoRecorder(options.video, source.rate, real_time=source.is_live)
            sinks.append(stack.enter_context(closing(recorder)))
        if window:
            sinks.append(stack.enter_context(closing(window)))
        total = source.length and not sys.stdout.isatty() and min(source.length, options.frames or source.length)
        progress = stack.enter_context(progress_bar("Tracking", "frames"))
        results = stack.enter_context(closing(watch(model, source, search, threads=threads)))
        shown = None
        for done, result in enumerate(itertools.islice(results, options.frames), 1):
            if options.json:
                print(json.dumps(result.as_json(outline=options.outline)), flush=True)
            elif shown != (shown := {track.id for track in result.tracks}):
                print(describe(result), flush=True)
            for sink in sinks:
                sink.write(result)
            if total:
                progress(done, max(done, total))


def describe(result: "LiveResult") -> str:
    seen = [
        f"{found.object} #{track.id} at ({found.x:.0f}, {found.y:.0f}), azimuth {found.azimuth:.0f}"
        for track in result.tracks
        for found in [track.detection]
    ]
    return f"frame {result.frame}: {'; '.join(seen) or ('no picture' if result.source_lost else 'no known object')}"
