"""The HTML report in a real browser."""

import subprocess

import numpy as np
import pytest
from models import DIGITS, save_model
from PIL import Image

PORT_COLOUR = (0xDC, 0xE8, 0xF5)


def save_large_model():
    """2,000 nodes, with edges that span them all."""
    layers = (
        f"p{i} = MatMul(h{i}, w)  s{i} = Add(p{i}, h0)  h{i + 1} = Softmax(s{i})"
        for i in range(667)
    )
    text = f"(float[4,8] h0) => (float[4,8] h667) {{ {' '.join(layers)} }}"
    return save_model(text, w=np.eye(8, dtype=np.float32))


@pytest.mark.parametrize("make_model", [lambda: DIGITS, save_large_model], ids=["small", "large"])
def test_the_first_screen_shows_the_graph(kiln, workplace, monkeypatch, make_model):
    kiln("compare", make_model(), "--html", "page.html")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--user-data-dir=profile", "--window-size=1400,1000", "--screenshot=page.png"]
    flags += ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    for bus in ("SESSION", "SYSTEM"):
        monkeypatch.setenv(f"DBUS_{bus}_BUS_ADDRESS", "disabled:")
    subprocess.run(
        ["chromium", *flags, (workplace / "page.html").as_uri()], check=True, timeout=120
    )
    pixels = np.asarray(Image.open("page.png").convert("RGB"))
    assert (pixels == PORT_COLOUR).all(axis=-1).sum() > 200
