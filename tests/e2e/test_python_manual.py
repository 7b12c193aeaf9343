import re

from models import ROOT


def test_the_first_example_of_the_manual_runs(workplace):
    (workplace / "examples").symlink_to(ROOT / "examples")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1], {})
