"""A printed checkerboard or ChArUco board: drawing it, and finding its corners in a view."""

from dataclasses import dataclass

import cv2
import numpy as np

from synlf_core.errors import SynLFError

MAX_SQUARES_ACROSS = 50
MIN_CORNERS = 12
SMALL_VIEW_PX = 1000


@dataclass(frozen=True)
class Corners:
    on_board_m: np.ndarray
    """float32 (corner, 3), with z = 0."""
    in_view_px: np.ndarray
    """float32 (corner, 2)."""
    spacing_px: float
    """The side of a square, where it looks small."""


@dataclass(frozen=True)
class Board:
    """Its frame has x along a row, y down a column and z into the paper, from the top left of the first square."""

    columns: int
    rows: int
    """Of squares."""
    square_m: float
    marker_m: float | None = None
    """Makes it a ChArUco board."""
    dictionary: str = "4X4_100"

    def __post_init__(self) -> None:
        corners = (self.columns - 1) * (self.rows - 1)
        if (
            min(self.columns, self.rows) < 4
            or corners < MIN_CORNERS
            or max(self.columns, self.rows) > MAX_SQUARES_ACROSS
        ):
            raise SynLFError(f"A board needs from 5x4 to {MAX_SQUARES_ACROSS} squares each way. Correct --squares.")
        if self.marker_m is None:
            return
        if self.marker_m >= self.square_m:
            raise SynLFError("A marker must be smaller than its square. Correct --marker-mm.")
        if not hasattr(cv2.aruco, f"DICT_{self.dictionary}"):
            raise SynLFError(f"OpenCV has no ArUco dictionary {self.dictionary}. Give one such as 4X4_100 or 5X5_250.")
        if len(self._markers().bytesList) < self.columns * self.rows // 2:
            raise SynLFError(f"{self.dictionary} has too few markers for this board. Give a larger --dictionary.")

    @property
    def looks_the_same_upside_down(self) -> bool:
        return self.marker_m is None and (self.columns + self.rows) % 2 == 0

    def draw(self, square_px: int) -> np.ndarray:
        """uint8, with a white margin of one square. The top left square is black."""
        image: np.ndarray
        if self.marker_m is None:
            squares = np.indices((self.rows, self.columns)).sum(axis=0) % 2 * 255
            image = squares.astype(np.uint8).repeat(square_px, axis=0).repeat(square_px, axis=1)
        else:
            image = self._charuco().generateImage((self.columns * square_px, self.rows * square_px))
        return np.pad(image, square_px, constant_values=255)

    def find(self, view: np.ndarray) -> Corners | None:
        """`view` is grey and float32. A checkerboard must be wholly in it; a ChArUco board need not."""
        # OpenCV's detectors want more pixels, and crisper edges, than a view has.
        zoom = 2 if max(view.shape) < SMALL_VIEW_PX else 1
        sharp = view + 1.5 * (view - cv2.GaussianBlur(view, (0, 0), 1))
        large = cv2.resize(sharp, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        large = cv2.convertScaleAbs(large.clip(min=0), alpha=255 / max(float(np.percentile(view, 99.5)), 1e-6))
        points, numbers = self._find_checkerboard(large) if self.marker_m is None else self._find_charuco(large)
        if len(numbers) < MIN_CORNERS:
            return None
        row, column = np.divmod(numbers, self.columns - 1)
        if min(len(set(row)), len(set(column))) < 3:
            return None
        points = (points + 0.5) / zoom - 0.5
        apart = np.linalg.norm(points[:, None] - points, axis=-1)
        spacing_px = float(np.percentile(np.sort(apart, axis=1)[:, 1], 10))
        # The window must stop short of a ChArUco board's markers, or of the next corner.
        clear_share = 0.3 if self.marker_m is None else 0.5 * (1 - self.marker_m / self.square_m)
        points = _saddles(view, points, blur_px=max(0.5 * clear_share * spacing_px, 1.0))
        on_board_m = self.square_m * np.c_[column + 1, row + 1, np.zeros(len(row))]
        return Corners(on_board_m.astype(np.float32), points.astype(np.float32), spacing_px)

    def _find_checkerboard(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, points = cv2.findChessboardCornersSB(
            image, (self.columns - 1, self.rows - 1), flags=cv2.CALIB_CB_EXHAUSTIVE
        )
        if not found:
            return np.empty((0, 2)), np.empty(0, int)
        # OpenCV may start at any corner. Seen from the front, y is clockwise from x, and the first square is black.
        grid = points.reshape(self.rows - 1, self.columns - 1, 2)
        if np.linalg.det([grid[0, -1] - grid[0, 0], grid[-1, 0] - grid[0, 0]]) < 0:
            grid = grid[::-1]
        x, y = ((grid[:-1, :-1] + grid[1:, 1:]) / 2).round().astype(int).transpose(2, 0, 1)
        like_first = np.indices(x.shape).sum(axis=0) % 2 == 0
        if image[y, x][like_first].mean() > image[y, x][~like_first].mean():
            grid = grid[::-1, ::-1]
        return grid.reshape(-1, 2), np.arange(grid.size // 2)

    def _find_charuco(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        board = self._charuco()
        for starts_white in (False, True):  # OpenCV before 4.6 and some printed boards do, if the rows are even
            board.setLegacyPattern(starts_white)
            points, numbers, _, _ = cv2.aruco.CharucoDetector(board).detectBoard(image)
            if numbers is not None and len(numbers) >= MIN_CORNERS:
                return points.reshape(-1, 2), numbers.ravel()
        return np.empty((0, 2)), np.empty(0, int)

    def _markers(self) -> cv2.aruco.Dictionary:
        return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{self.dictionary}"))

    def _charuco(self) -> cv2.aruco.CharucoBoard:
        assert self.marker_m
        return cv2.aruco.CharucoBoard((self.columns, self.rows), self.square_m, self.marker_m, self._markers())


def _saddles(view: np.ndarray, points: np.ndarray, blur_px: float) -> np.ndarray:
    """Newton's method on the blurred view, whose saddle points are the corners however defocused they are."""
    near = np.arange(-round(4 * blur_px), round(4 * blur_px) + 1)
    anchors = points.round().astype(int)
    rows, columns = anchors[:, 1:] + near, anchors[:, :1] + near
    patches = view[rows.clip(0, view.shape[0] - 1)[..., None], columns.clip(0, view.shape[1] - 1)[:, None]]
    patches = patches - patches.mean(axis=(1, 2), keepdims=True)
    for _ in range(5):
        # A Gaussian and its first two derivatives, along y and along x.
        steps = (np.stack([rows - points[:, 1:], columns - points[:, :1]])) / blur_px
        along_y, along_x = np.stack([np.ones_like(steps), steps, steps**2 - 1], axis=2) * np.exp(
            -(steps[:, :, None] ** 2) / 2
        )
        derivatives = along_y @ patches @ along_x.transpose(0, 2, 1)
        gradient, hessian = derivatives[:, [0, 1], [1, 0]], derivatives[:, [[0, 1], [1, 2]], [[2, 1], [1, 0]]]
        points = points - (blur_px * (np.linalg.pinv(hessian) @ gradient[..., None])[..., 0]).clip(-0.5, 0.5)
    return points
