"""The simulated camera as a network camera on loopback: Motion JPEG over HTTP."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2

from simulators.devices import Bench, Webcam


class VideoStream:
    def __init__(self, bench: Bench) -> None:
        closing = self._closing = threading.Event()

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                webcam = Webcam(bench)
                with suppress(OSError):  # the viewer has left
                    while not closing.is_set():
                        if not webcam.grab():
                            closing.wait(webcam.period)
                            continue
                        jpeg = cv2.imencode(".jpg", webcam.retrieve()[1], [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()
                        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                        self.wfile.write(head + jpeg + b"\r\n")

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self._server.server_port}/camera.mjpg"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), name="video stream", daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
