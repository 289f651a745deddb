"""What the service adds to a recognition's own time: reading the request, decoding the picture, and answering.

usage: python benchmarks/service.py MODEL PICTURE... [--requests N]

The client runs in the same process, so its time counts too. Processor time holds on a busy machine; wall time does not.
"""

import argparse
import http.client
import json
import time
from pathlib import Path

import numpy as np

from acquisition.store import decode_picture
from recognition.detection import Detection, Search
from recognition.model.opened import DEFAULT_SEARCH, Model
from viewsphere.service import open_service
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats


def clocks() -> Floats:
    return 1000 * np.array([time.perf_counter(), time.process_time()])


class TimedModel(Model):
    def recognize(self, image: Image, search: Search = DEFAULT_SEARCH) -> list[Detection]:
        start = clocks()
        detections = super().recognize(image, search)
        self.took = clocks() - start
        return detections


def measure(model: TimedModel, address: str, picture: Path, requests: int) -> dict[str, object]:
    data, rows = picture.read_bytes(), []
    for _ in range(requests):
        start = clocks()
        connection = http.client.HTTPConnection(address)  # a new one each time, as from curl
        connection.request("POST", "/recognize", data)
        connection.getresponse().read()
        connection.close()
        answered = clocks()
        decode_picture(data)
        rows.append([*(answered - start - model.took), (clocks() - answered)[1], model.took[1]])
    names = ("added_wall_ms", "added_cpu_ms", "of_which_decoding_cpu_ms", "recognition_cpu_ms")
    return {"picture": picture.name, **dict(zip(names, np.median(rows, axis=0).round(2).tolist(), strict=True))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--requests", type=int, default=30)
    options = parser.parse_args()
    with open_service(model := TimedModel(options.model)) as address:
        for picture in options.pictures:
            print(json.dumps(measure(model, address.removeprefix("http://"), picture, options.requests)), flush=True)


if __name__ == "__main__":
    main()
