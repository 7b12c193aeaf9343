import json
from pathlib import Path

import numpy as np
import pytest
from models import ROOT, floats, save_data_set, save_model


def identity_case(name, given, expected, element="float"):
    save_model(f"({element}[n] x) => ({element}[n] y) {{ y = Identity(x) }}", f"{name}/model.onnx")
    save_data_set(name, [given], [expected])
    return name


def verdict(kiln, case, *flags, status):
    return json.loads(kiln.call("check", case, "--json", *flags, status=status).stdout)[0]


@pytest.mark.parametrize("threads", [1, 3])
def test_the_correctness_cases_pass(kiln, threads):
    cases = ROOT / "tests/cases"
    count = len(list(cases.glob("*/model.onnx")))
    assert kiln("check", cases, "--threads", threads).endswith(f"\n{count} passed, 0 failed\n")


def test_tells_wrong_from_refused_and_broken(kiln):
    identity_case("a", floats(1), floats(1))
    identity_case("b", floats(1, 2, 3), floats(1, 2.5, 3))
    save_model("(float[1] x) => (float[1] y) { y = acme.Frobnicate(x) }", "c/model.onnx")
    save_data_set("c", [floats(1)], [floats(1)])
    Path(identity_case("d", floats(1), floats(1)), "test_data_set_0/output_0.pb").unlink()

    report = kiln.call("check", ".", status=1).stdout
    assert 'output "y": 1 of 3 elements differ; at [1] expected 2.5, found 2\n' in report
    assert report.endswith("\n1 passed, 3 failed\n")
    verdicts = json.loads(kiln.call("check", *"abcd", "--json", status=1).stdout)
    assert [each["status"] for each in verdicts] == ["pass", "wrong", "refused", "broken"]


@pytest.mark.parametrize(
    ("given", "expected", "element"),
    [
        (floats(np.nan), floats(1), "float"),
        (floats(1), floats(np.nan), "float"),
        (floats(1), floats(np.inf), "float"),
        (floats(-np.inf), floats(np.inf), "float"),
        (floats(1), floats([1]), "float"),
        (floats(1), np.array([1.0]), "float"),
        (np.array([2**60]), np.array([2**60 + 1]), "int64"),
        (np.array(["a"], object), np.array(["b"], object), "string"),
    ],
)
def test_no_tolerance_excuses_these(kiln, given, expected, element):
    case = identity_case("case", given, expected, element)
    assert verdict(kiln, case, "--rtol=10", "--atol=10", status=1)["status"] == "wrong"


def test_an_expected_nan_or_infinity_passes(kiln):
    kiln("check", identity_case("case", floats(np.nan, -np.inf), floats(np.nan, -np.inf)))


def test_tolerances(kiln):
    case = identity_case("case", floats(100, 0.25), floats(100, 0.5))
    assert verdict(kiln, case, status=1)["error_of_largest"] == 0.0025
    for flag, enough, too_little in [
        ("--rtol", 0.6, 0.4),
        ("--atol", 0.3, 0.2),
        ("--of-largest", 0.003, 0.002),
    ]:
        verdict(kiln, case, flag, enough, status=0)
        verdict(kiln, case, flag, too_little, status=1)
        Path(case, "data.json").write_text(json.dumps({flag[2:].replace("-", "_"): enough}))
        verdict(kiln, case, status=0)
        verdict(kiln, case, flag, too_little, status=1)
        Path(case, "data.json").unlink()


def test_every_data_set_counts(kiln):
    case = identity_case("case", floats(1), floats(1))
    save_data_set(case, [floats(1, 2)], [floats(1, 3)], index=1)
    assert verdict(kiln, case, status=1)["detail"].startswith("test_data_set_1")


def test_sequences(kiln):
    save_model("(seq(float[n]) x) => (seq(float[n]) y) { y = Identity(x) }", "case/model.onnx")
    given = [floats(1), floats(2, 3)]
    for expected, status in [(given, 0), (given[:1], 1), ([floats(1), floats(2, 4)], 1)]:
        save_data_set("case", [given], [expected])
        assert verdict(kiln, "case", status=status)["status"] == ["pass", "wrong"][status]


def test_checks_a_compiled_model_in_place_of_the_source(kiln):
    case = identity_case("case", floats(1), floats(-1))
    kiln("build", save_model("(float[n] x) => (float[n] y) { y = Neg(x) }"))
    kiln("check", case, "--model", "model.om")


def test_nothing_to_check_is_an_error(kiln):
    assert "model.onnx" in kiln.fails("check", ".")
    assert "absent" in kiln.fails("check", "absent")
