"""The other window tests are only as sound as their waiting."""

from window import Window


class Recording(Window):
    """Publishes the next frame whenever the log is read."""

    def __init__(self, *frames):
        self.frames = [{"frame": n, "idle": idle, "texts": {"news": news}} for n, (idle, news) in enumerate(frames)]

    def frame(self):
        return self.frames.pop(0) if len(self.frames) > 1 else self.frames[0]


def test_resting_and_the_condition_must_hold_in_one_frame():
    def has_settled(*frames):
        window = Recording(*frames)
        return window.rests_with(lambda: window.text("news"))

    assert has_settled((True, "moved"))
    assert not has_settled((True, None))
    assert not has_settled((False, "moved"))
    assert not has_settled((True, None), (False, "moved"))
