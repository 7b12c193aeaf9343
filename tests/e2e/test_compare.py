import json
import re
from html.parser import HTMLParser
from pathlib import Path

import graphkiln
import numpy as np
import onnx
from models import DIGITS, SEVEN, floats, save_model

# The reference engine adds in double precision, where products that overflow float32 still cancel.
CANCELLING = """(float[1,2] x) => (float[1,1] y) {
    [double] twice = Add(x, x)
    [product] sum = MatMul(twice, w)
    [root] y = Sqrt(sum)
}"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_every_layer_is_compared_whatever_its_layout(kiln):
    report = json.loads(kiln("compare", DIGITS, "-i", SEVEN, "--json"))
    errors = {name: step["error"] for step in report["steps"] for name in step["origins"]}
    assert errors.keys() == {node.name for node in onnx.load(DIGITS).graph.node}
    assert 0 < max(errors.values()) < 1e-5


def test_finds_the_step_where_the_results_part(kiln):
    save_model(CANCELLING, w=floats([4], [-4]))
    np.save("x.npy", floats([1e38, 1e38]))
    printed = kiln.call("compare", "model.onnx", "-i", "x.npy", status=1).stdout
    assert re.search(r"^>.*", printed, re.MULTILINE)[0].count("product") == 1
    assert not graphkiln.compare("model.onnx", {"x": np.load("x.npy")})["agrees"]
    assert graphkiln.compare("model.onnx", {"x": floats([3, 1])})["agrees"]


def test_page_holds_the_graph_the_rules_the_memory_and_the_measurements(kiln):
    kiln("compare", DIGITS, "--html", "page.html")
    page = Page("page.html")
    assert {"/0/Conv, /1/BatchNormalization, /2/Relu", "Kernel", "Error"} <= set(page.texts)
    assert any(text.startswith("by ") for text in page.texts)
    assert [tag for tag, _ in page.tags].count("svg") == 2
    anchors = {f"#{attributes['id']}" for _, attributes in page.tags if "id" in attributes}
    links = {value for _, each in page.tags for key, value in each.items() if "href" in key}
    assert links
    assert links <= anchors


def test_names_stay_text(kiln):
    name = '"]<b>&amp;<script>'
    model = onnx.load(DIGITS)
    model.graph.name = model.graph.node[-1].name = name
    onnx.save(model, "model.onnx")
    kiln("inspect", "model.onnx", "--html", "page.html")
    page = Page("page.html")
    assert not {"b", "script"} & {tag for tag, _ in page.tags}
    assert page.texts.count(name) >= 4  # The title, the heading, the graph and the table.


def test_page_without_graphviz_says_what_is_missing(kiln, monkeypatch):
    monkeypatch.setenv("PATH", "")
    kiln("inspect", DIGITS, "--input_shape=image:1,1,8,8", "--html", "page.html")
    assert "Install Graphviz" in Path("page.html").read_text()
