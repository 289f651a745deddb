"""Following the turn of an object while a webcam's round is recorded."""

import threading
from dataclasses import asdict
from functools import lru_cache

from flask import Blueprint

from acquisition.store import decode_picture
from recognition.reconstruction.showing import Showing
from viewsphere.ui.lab import Lab
from viewsphere.ui.wire import LARGEST_REQUEST, Named, sent_file

_ROUNDS = 2  # that tabs may record at once


class Frame(Named):
    round: str  # the tab's own name for it


def add_routes(api: Blueprint, lab: Lab) -> None:
    lock = threading.Lock()

    @lru_cache(_ROUNDS)
    def showing_of(_round: str, name: str) -> Showing:
        return Showing(lab.dataset, name)

    @api.post("/showing")
    def see() -> dict:
        given = Frame.read(from_query=True)
        picture = decode_picture(sent_file("The frame", LARGEST_REQUEST), "The frame")
        with lock:
            return asdict(showing_of(given.round, given.object).see(picture))
