"""What the service adds to a recognition's own time: reading the request, decoding the picture, and answering.

usage: python benchmarks/service.py MODEL PICTURE... [--requests N]
"""

import argparse
import http.client
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from acquisition.store import decode_picture


def measure(address: str, picture: Path, requests: int) -> dict[str, object]:
    data, added, own, decoding = picture.read_bytes(), [], [], []
    for _ in range(requests):
        start = time.perf_counter()
        connection = http.client.HTTPConnection(address)  # a new one each time, as from curl
        connection.request("POST", "/recognize", data)
        own.append(json.load(connection.getresponse())["ms"])
        added.append(1000 * (time.perf_counter() - start) - own[-1])
        connection.close()
        start = time.perf_counter()
        decode_picture(data)
        decoding.append(1000 * (time.perf_counter() - start))
    figures = {"first_ms": own[0] + added[0], "recognition_ms": np.median(own), "added_ms": np.median(added)}
    figures |= {"added_p90_ms": np.percentile(added, 90), "of_which_decoding_ms": np.median(decoding)}
    return {"picture": picture.name, **{name: round(float(value), 2) for name, value in figures.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--requests", type=int, default=50)
    options, start = parser.parse_args(), time.perf_counter()
    command = [sys.executable, "-m", "viewsphere", "serve", options.model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        assert service.stdout is not None
        try:
            address = service.stdout.readline().strip().removeprefix("http://")
            print(json.dumps({"ready_s": round(time.perf_counter() - start, 2)}))
            for picture in options.pictures:
                print(json.dumps(measure(address, picture, options.requests)), flush=True)
        finally:
            service.terminate()


if __name__ == "__main__":
    main()
