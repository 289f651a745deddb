"""Requests checked on their way in, and pictures on their way out."""

import unicodedata
from typing import Self

import cv2
from flask import Response, request
from pydantic import BaseModel, ConfigDict, ValidationError

from acquisition.store import object_name
from viewsphere.ui.errors import PageError
from viewsphere_core.frame import Image
from viewsphere_core.shrinking import shrunk

LARGEST_REQUEST = 1 << 20  # bytes, but for a file
LIMITS = {"photograph": 256 << 20, "file": 1 << 30, "batch": 8 << 30, "files": 10_000}  # in bytes, but for the last
SHOWN_SIDE = 1280
_JOINERS = "\u200c\u200d"  # invisible, but part of words in some scripts
_BLANKS = "\u034f\u115f\u1160\u2800\u3164\uffa0"  # letters and marks by their category, which print as nothing


class Form(BaseModel):
    """A request's fields: the JSON body of a POST, or the query of a GET and of a POST that carries a file."""

    model_config = ConfigDict(allow_inf_nan=False, str_max_length=1000)

    @classmethod
    def read(cls, *, from_query: bool = False) -> Self:
        in_body = request.method == "POST" and not from_query
        if in_body and (request.content_length or 0) > LARGEST_REQUEST:
            raise PageError(f"The request is larger than {LARGEST_REQUEST >> 20} MB. Send less at a time.")
        try:
            if in_body:
                return cls.model_validate_json(request.get_data())
            return cls.model_validate(request.args.to_dict())
        except ValidationError as error:
            first = error.errors()[0]
            raise PageError(
                f"Cannot use {'.'.join(map(str, first['loc'])) or 'the request'}: {first['msg']}."
            ) from None


class Named(Form):
    object: str


def sent_file(name: str, limit: int) -> bytes:
    if (request.content_length or 0) > limit:
        raise PageError(f"{name} is larger than {limit >> 20} MB. Save it smaller.")
    return request.get_data()


def new_name(text: str) -> str:
    """A name that can be told from every other by reading it."""
    name = object_name(text)
    invisible = {letter for letter in name if unicodedata.category(letter) == "Cf" or letter in _BLANKS}
    if name != name.strip(_JOINERS) or invisible - set(_JOINERS):
        raise PageError("That name has an invisible character in it. Type it anew.")
    return name


def jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", shrunk(image, longer=SHOWN_SIDE), [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def picture_response(image: Image) -> Response:
    return Response(jpeg(image), mimetype="image/jpeg")
