"""The printed ChArUco board: its picture, its page, and its corners in a photograph."""

import io
from functools import cached_property

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw
from numpy.typing import NDArray

from viewsphere_core.frame import Image

SQUARES = 7
SQUARE_MM = 20.0
MARGIN = 0.25  # of a square, left white around them
FEWEST_CORNERS, FEWEST_MARKERS = 10, 2
_PIXELS_A_SQUARE = 240

Corners = tuple[NDArray[np.float32], NDArray[np.float32]]
"""On the board in millimetres, shape (N, 3), and in the picture, shape (N, 2)."""


class CharucoBoard:
    def __init__(self, square_mm: float = SQUARE_MM) -> None:
        self.square_mm = square_mm
        self.side_mm = (SQUARES + 2 * MARGIN) * square_mm
        markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
        self._board = cv2.aruco.CharucoBoard((SQUARES, SQUARES), square_mm, 0.7 * square_mm, markers)
        self._detector = cv2.aruco.CharucoDetector(self._board)

    def picture(self) -> NDArray[np.uint8]:
        """Grey, and `side_mm` wide."""
        side = round((SQUARES + 2 * MARGIN) * _PIXELS_A_SQUARE)
        return np.asarray(
            self._board.generateImage((side, side), marginSize=round(MARGIN * _PIXELS_A_SQUARE)), np.uint8
        )

    def pdf(self) -> bytes:
        """A page that fits both A4 and US Letter paper at the usual size of square."""
        board = PIL.Image.fromarray(self.picture())
        page = PIL.Image.new("L", (board.width + 480, board.height + 720), 255)
        page.paste(board, (240, 240))
        note = f"Print at 100%. {SQUARES} squares must measure {SQUARES * self.square_mm:g} mm."
        PIL.ImageDraw.Draw(page).text((300, board.height + 360), note, fill=0, font_size=56)
        file = io.BytesIO()
        page.convert("1", dither=PIL.Image.Dither.NONE).save(
            file, "PDF", resolution=_PIXELS_A_SQUARE / self.square_mm * 25.4
        )
        return file.getvalue()

    def find(self, image: Image) -> Corners | None:
        in_picture, numbers, _, _ = self._detector.detectBoard(image)
        if numbers is None or len(numbers) < FEWEST_CORNERS or self._board.checkCharucoCornersCollinear(numbers):
            return None
        on_board = np.asarray(self._board.getChessboardCorners(), np.float32)[numbers.ravel().astype(int)]
        return on_board.reshape(-1, 3), np.asarray(in_picture, np.float32).reshape(-1, 2) - self._offset

    def markers(self, image: Image) -> Corners | None:
        """The middles of its markers, which show also where something stands on the board and hides most of it."""
        corners, numbers, _ = cv2.aruco.ArucoDetector(self._board.getDictionary()).detectMarkers(image)
        printed = np.array(self._board.getObjPoints()).mean(axis=1)
        if numbers is None or (own := numbers.ravel() < len(printed)).sum() < FEWEST_MARKERS:
            return None
        return printed[numbers.ravel()[own]], np.array(corners).mean(axis=(1, 2))[own]

    @cached_property
    def _offset(self) -> np.float32:
        """OpenCV 4.10 puts corners half a pixel too far right and down, and 5.1 does not: a known board tells which."""
        drawn = self._board.generateImage((30 * (SQUARES + 2),) * 2, marginSize=30)
        return np.float32(round(2 * np.mean(self._detector.detectBoard(drawn)[0]) - (len(drawn) - 1)) / 2)
