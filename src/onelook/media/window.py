"""A window that shows results: live for video, and a key at a time for pictures."""

import time
from collections import deque
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image

from onelook.core.errors import OnelookError
from onelook.media.draw import paint_tag

_INSTEAD = "Leave out --show and open the results in --out, or try `onelook serve` in a browser."
_BACK, _QUIT = ("Left", "Up", "a", "BackSpace", "Prior"), ("Escape", "q")
_REMEMBERED = 50  # pictures that can be stepped back to


class Closed(Exception):
    """The user has seen enough."""


class Window:
    def __init__(self) -> None:
        try:
            import tkinter
        except ImportError:
            raise OnelookError(
                f"--show needs Python's Tk, such as python3-tk. {_INSTEAD}"
            ) from None
        try:
            self._root = tkinter.Tk(className="onelook")
        except tkinter.TclError:
            raise OnelookError(f"--show needs a display, and there is none. {_INSTEAD}") from None
        self._label = tkinter.Label(self._root, borderwidth=0, background="black")
        self._label.pack(fill="both", expand=True)
        self._keys, self._gone = deque[str](), tkinter.TclError
        self._root.bind(
            "<Key>", lambda event: self._keys.append("q" if event.char == "\x03" else event.keysym)
        )
        self._root.protocol("WM_DELETE_WINDOW", lambda: self._keys.append("q"))
        self._root.focus_force()
        self._pictures, self._times = (
            deque[tuple[np.ndarray, str]](maxlen=_REMEMBERED),
            deque[float](maxlen=30),
        )
        self._zero = 0.0  # when the video would have begun, had it played at its own pace

    def picture(self, pixels: np.ndarray, name: str) -> None:
        """Returns when the user steps on from it."""
        self._pictures.append((self._fitted(pixels), name))
        at = len(self._pictures) - 1
        while at < len(self._pictures):
            pixels, name = self._pictures[at]
            self._show(pixels, f"{name} - arrows step, Esc ends")
            while not (key := self._key()):
                time.sleep(0.02)
            at = max(0, at - 1) if key in _BACK else at + 1

    def frame(self, pixels: np.ndarray, name: str, seconds: float) -> None:
        now = time.monotonic()
        self._zero = max(self._zero, now - seconds)
        time.sleep(min(1, max(0, self._zero + seconds - now)))
        self._times.append(time.monotonic())
        rate = (len(self._times) - 1) / max(self._times[-1] - self._times[0], 1e-6)
        pixels = self._fitted(pixels)
        paint_tag(pixels, f"{rate:.0f} FPS")
        self._show(pixels, f"{name} - Esc ends")
        self._key()

    def close(self) -> None:
        with suppress(self._gone):
            self._root.destroy()

    def _fitted(self, pixels: np.ndarray) -> np.ndarray:
        screen = (self._root.winfo_screenheight(), self._root.winfo_screenwidth())
        if (scale := 0.85 * min(np.divide(screen, pixels.shape[:2]))) >= 1:
            return pixels.copy()
        size = np.maximum(1, np.multiply(pixels.shape[1::-1], scale)).astype(int).tolist()
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)

    def _show(self, pixels: np.ndarray, title: str) -> None:
        from PIL import ImageTk

        self._image = ImageTk.PhotoImage(Image.fromarray(pixels))  # Tk keeps no reference
        self._label.configure(image=self._image)
        self._root.title(title.encode(errors="replace").decode())

    def _key(self) -> str | None:
        self._root.update()
        if any(key in _QUIT for key in self._keys):
            raise Closed
        return self._keys.popleft() if self._keys else None
