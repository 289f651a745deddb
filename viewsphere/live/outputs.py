"""Where live results go: a window, an annotated video and a feed for other programs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import cv2

from viewsphere.live.errors import LiveError
from viewsphere.live.loop import LiveResult

FEED_VERSION = 1
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
LONGEST_STILL_S = 2.0  # a longer drop-out is shortened to this in the video


def has_screen() -> bool:
    if sys.platform in ("win32", "darwin"):
        return bool(cv2.currentUIFramework())
    # Tried in another process, because Qt aborts when DISPLAY names a screen that is gone, as after an SSH session.
    trial = [sys.executable, "-P", "-c", "import cv2; cv2.namedWindow('viewsphere')"]
    return bool(os.environ.get("DISPLAY")) and subprocess.run(trial, capture_output=True).returncode == 0


class Window:
    TITLE = "viewsphere (Q quits)"

    def __init__(self) -> None:
        self._shown = False

    def write(self, result: LiveResult) -> None:
        if not self._shown:
            height, width = result.image.shape[:2]
            cv2.namedWindow(self.TITLE, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
            cv2.resizeWindow(self.TITLE, 720 * width // height, 720)
        cv2.imshow(self.TITLE, result.drawn())
        self._shown = True

    def is_open(self) -> bool:
        """Also paints the window and takes its keys, so call it often."""
        if not self._shown:
            return True
        key = cv2.pollKey() & 0xFF
        try:
            return key not in b"qQ\x1b" and cv2.getWindowProperty(self.TITLE, cv2.WND_PROP_VISIBLE) != 0
        except cv2.error:  # some toolkits forget a window that was closed
            return False

    def close(self) -> None:
        if self._shown:
            cv2.destroyAllWindows()


class VideoRecorder:
    """A file's frames are written one for one. A live source's are repeated or left out to play in real time."""

    def __init__(self, path: Path, rate: float, *, real_time: bool) -> None:
        if path.suffix.lower() not in CODECS:
            raise LiveError(f"{path} has no video format that can be written. End it in {', '.join(CODECS)}.")
        if path.exists():
            raise LiveError(f"{path} exists already. Remove it, or choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._rate, self._real_time = path, rate, real_time
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)
        self._written_until = 0.0

    def write(self, result: LiveResult) -> None:
        if self._writer is None:
            self._size, self._written_until = (
                (result.image.shape[1], result.image.shape[0]),
                result.time - 1 / self._rate,
            )
            codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
            self._writer = cv2.VideoWriter(str(self._path.absolute()), codec, self._rate, self._size)
            if not self._writer.isOpened():
                raise LiveError(f"{self._path} cannot be written. Check its folder's permissions, or try .avi.")
        copies = 1
        if self._real_time:
            if abs(result.time - self._written_until) > LONGEST_STILL_S:
                self._written_until = result.time - LONGEST_STILL_S
            copies = max(0, round((result.time - self._written_until) * self._rate))
            self._written_until += copies / self._rate
        picture = cv2.resize(result.drawn(), self._size)  # a source may come back from a drop-out in another mode
        for _ in range(copies):
            self._writer.write(picture)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()


class Feed:
    """A ZeroMQ publisher on loopback. Each result is one frame of JSON, so that subscribers may use CONFLATE."""

    def __init__(self, port: int, *, outline: bool = False) -> None:
        import zmq

        self._outline = outline
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.sndhwm = 100
        self._socket.maxmsgsize = 1024  # subscribers send only their subscriptions
        try:
            self._socket.bind(f"tcp://127.0.0.1:{port or '*'}")
        except zmq.ZMQError as error:
            self.close()
            raise LiveError(f"The feed cannot use port {port}: {error.strerror}. Choose another port.") from error
        self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def write(self, result: LiveResult) -> None:
        self._socket.send(json.dumps({"version": FEED_VERSION, **result.as_json(outline=self._outline)}).encode())

    def close(self) -> None:
        self._socket.close(linger=200)
        self._context.term()
