import json
import re
import sys
from dataclasses import replace

import nnshim
import pytest
import tflite_writer as tflite
from hypothesis import given
from hypothesis import strategies as st
from nnshim.clients.nnapi import DirectClient
from nnshim.findings import Edge, Operator
from nnshim.report import terminal, verify
from nnshim.report.layout import BOX_WIDTH, lay_out
from nnshim.report.partition import android_versions


def test_a_model_that_runs_everywhere(dense):
    report = nnshim.check(dense, shapes={"x": [5, 4]})
    assert report
    assert report.fits(8.1)
    assert (report.macs, report.share("cpu")) == (80, 1)
    assert "Does nnshim run it? Yes, all on cpu." in str(report)
    assert "Yes, all of it from Android 8.1." in str(report)


def test_rank_5_runs_but_does_not_fit_nnapi(chain):
    report = nnshim.check(chain("LOGISTIC", shape=(1, 3, 2, 2, 2)))
    assert report.runs
    assert not report.fits()
    (entry,) = json.loads(json.dumps(report.to_dict()))["operations"]
    assert (entry["index"], entry["name"], entry["feature_level"]) == (0, "LOGISTIC", None)
    assert "nnapi: input 0 (input) is rank 5; LOGISTIC takes rank 1 to 4 (fix: " in " ".join(entry["reasons"])
    for part in ("#0 y0", "input 0 (input) is rank 5", "takes rank 1 to 4", "merge dimensions"):
        assert part in str(report)


def test_the_rest_is_judged_past_an_operator_that_nothing_runs(chain):
    report = nnshim.check(chain("RELU", "Mystery", "TANH"))
    assert not report
    assert [operator.backend is not None for operator in report.operators] == [True, False, True]
    assert "No: it cannot run 1 of 3 operators." in repr(report)


def test_a_faster_backends_reason_is_given():
    model = nnshim.Model()
    model.random_multinomial(model.input("float32", [1, 4]), 1, [1, 2])
    (operator,) = nnshim.check(model).operators
    assert (operator.backend, [finding.by for finding in operator.declined]) == ("reference", ["cpu"])
    assert not nnshim.check(model, backends=["cpu"])


def test_what_nnapi_can_express_is_told_from_what_the_delegate_hands_over(chain):
    square, hard_swish = nnshim.check(chain("SQUARE", "HARD_SWISH")).operators
    assert (square.feature_level, square.fits_from) == (1, None)
    assert (hard_swish.feature_level, hard_swish.fits_from) == (4, 1)


@pytest.mark.parametrize(
    ("android", "fits"),
    [(8.1, False), ("8.1.0", False), ("12L", True), ("9", False), (28, False), (10, True), (29, True), (15, True)],
)
def test_a_version_or_an_api_level_is_the_target(chain, android, fits):
    assert bool(nnshim.check(chain("RELU", "EXP"), android=android)) == fits


@pytest.mark.parametrize("android", [8, 26, "pie", "nan"])
def test_a_version_without_nnapi_is_refused(dense, android):
    with pytest.raises(nnshim.InvalidError, match="expected a version from"):
        nnshim.check(dense, android=android)


def test_only_the_three_largest_partitions_are_delegated(chain):
    runs = (["RELU"] * length + ["EXP"] for length in (2, 1, 4, 3))
    report = nnshim.check(chain(*(name for run in runs for name in run)))
    old, new = report.android[0], report.android[-1]
    assert (old.operators_fit, old.partitions_found, old.operators_delegated) == (10, 4, 9)
    assert old.partitions == ((0, 1), (5, 6, 7, 8), (10, 11, 12))
    assert old.crossing_bytes == 5 * 16
    assert (new.partitions, new.crossing_bytes) == ((tuple(range(14)),), 0)


@st.composite
def graphs(draw):
    operators = []
    for index in range(draw(st.integers(1, 25))):
        inputs, level = draw(st.lists(st.integers(-1, index - 1), max_size=3)), draw(st.sampled_from([1, None]))
        operators.append(Operator(index, "", "", 0, "cpu", (), level, level, (), (), inputs, (Edge(index, "", 1),)))
    return operators


@given(graphs())
def test_partitions_are_those_of_tflites_greedy_sweeps(operators):
    ready, left, expected = {-1}, list(operators), []
    while left:
        subset = []
        for operator in list(left):
            if ready.issuperset(operator.inputs) and operator.fits_from == (subset or [operator])[0].fits_from:
                subset.append(operator)
                ready.add(operator.index)
                left.remove(operator)
        if subset[0].fits_from:
            expected.append(tuple(operator.index for operator in subset))
    assert android_versions(operators, DirectClient())[0].partitions == tuple(expected)


@given(graphs())
def test_boxes_do_not_overlap_and_edges_run_down(operators):
    layout = lay_out(operators)
    for operator in operators:
        x, y = layout.boxes[operator.index]
        assert BOX_WIDTH / 2 <= x <= layout.width - BOX_WIDTH / 2
        assert sum(y == v and abs(x - u) < BOX_WIDTH for u, v in layout.boxes.values()) == 1
        assert all(layout.boxes[source][1] < y for source in operator.inputs if source >= 0)


def test_a_finding_is_in_the_terms_of_the_file(write_model):
    graph = tflite.Graph()
    x, image = graph.input(tflite.Tensor("int32", [2])), graph.input(tflite.Tensor("float32", [1, 2, 2, 1]))
    joined, resized = tflite.Tensor("int32", [4]), tflite.Tensor("float32", [1, 4, 4, 1], name="up;" + "fused;" * 9)
    graph.add("CONCATENATION", [x, x], joined)
    graph.add("RESIZE_BILINEAR", [image, [4, 4]], resized, half_pixel_centers=True)
    text = str(nnshim.check(write_model(graph.output(joined, resized))))
    assert "is int32; the delegate's CONCATENATION takes float32, uint8, int8 or float16" in text
    assert "#1 up;…\n    half_pixel_centers is set" in text
    assert "align_corners" not in text


def test_many_findings_still_fit_one_screen(chain):
    names = ["RELU", "EXP", "CEIL", "SQUARE", "GELU", "SIN", "ROUND", *(f"Custom{letter}" for letter in "abcdef")]
    text = str(nnshim.check(chain(*names * 40)))
    assert len(text.splitlines()) <= 50
    assert "40 SQUARE" in text or "more finding" in text


def test_the_text_leads_with_an_error_and_gives_each_operator_one_finding(chain):
    report = nnshim.check(chain("LOGISTIC", "TANH", "CEIL", shape=(1, 3, 2, 2, 2)), android=11)
    assert report.target.failure.startswith("#0 LOGISTIC: input 0 (input) is rank 5")
    assert "Also at fault: #1 TANH" in report.target.failure
    assert json.loads(json.dumps(report.to_dict()))["android"][3]["failure"] == report.target.failure
    lines = str(report).splitlines()
    assert lines[2].endswith("No: the app gets an error on Android 11.")
    headings = [line.split(", #")[0].strip() for line in lines if line.startswith(("  fails", "  stays"))]
    assert headings == ["fails the model: 1 LOGISTIC, 1 TANH, such as #0 y0", "stays on the CPU: 1 CEIL"]


def test_causes_rank_by_the_work_that_they_keep_off_nnapi(write_model):
    """The CEILs have no MACs, and there are more ROUNDs. But only the CEILs cut products off."""
    graph = tflite.Graph()
    x = graph.input(tflite.Tensor("float32", [1, 4]))
    for name in ["ROUND"] * 9 + ["FULLY_CONNECTED", "CEIL"] * 4:
        weights = [[[1.0] * 4] * 4, None] if name == "FULLY_CONNECTED" else []
        x = graph.add(name, [x, *weights], tflite.Tensor("float32", [1, 4]))
    text = str(nnshim.check(write_model(graph.output(x))))
    assert text.index("4 CEIL") < text.index("keeps about 25% of the MACs") < text.index("9 ROUND")


def test_no_share_is_claimed_of_unknown_work(write_model):
    graph = tflite.Graph()
    x = graph.input(tflite.Tensor("float32", [1, 2]))
    x = graph.add("FULLY_CONNECTED", [x, [[1.0, 2.0]], None], tflite.Tensor("float32", [1, 1]))
    text = str(nnshim.check(write_model(graph.output(graph.add("Mystery", [x], replace(x), custom=b"")))))
    assert "at least 2 MACs" in text
    assert "%" not in text


def test_advice_by_hand_is_only_for_what_fix_cannot_mend(chain):
    path = chain("SQUARE", "FlexErf")
    square, flex = (operator.barriers[0] for operator in nnshim.check(path).operators)
    assert square.mended_by
    assert square.fix.startswith("`nnshim fix` can")
    assert (flex.mended_by, "SELECT_TF_OPS" in flex.fix) == ("", True)
    assert "has a rewrite for 1 of 2 findings" in str(nnshim.check(path))
    assert "nnshim fix" not in str(nnshim.check(path, remedies=False)) + str(nnshim.check(path, android=9))


def test_lines_are_short(shared):
    for name in ("selfie_segmentation_f16", "movenet_lightning_int8"):
        text = terminal.plain_text(nnshim.check(shared / "models" / f"{name}.tflite"), everything=True)
        assert max(len(line) for line in text.splitlines() if line.startswith(" ")) <= 110


def test_a_narrow_terminal_loses_no_column(chain, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    report = nnshim.check(chain("RELU", "EXP", "RELU"))
    terminal.show(report)
    shown = re.sub(r"\x1b\[[012]m", "", capsys.readouterr().out)  # bold and dim are not colours
    assert max(map(len, shown.splitlines())) <= 40
    assert set(shown.split()) == set(str(report).split())


@pytest.mark.parametrize("shapes", [[2, 4], {0: 2}, {0: [2.5, 4]}, {0: [-1, 4]}, {"x": [None, 4]}])
def test_a_malformed_shape_is_refused(dense, shapes):
    with pytest.raises(nnshim.InvalidError, match=r"expected (shapes by input|a list of whole numbers)"):
        nnshim.check(dense, shapes=shapes)


def test_a_misspelt_backend_has_no_share(dense):
    with pytest.raises(nnshim.InvalidError, match="cpu, reference"):
        nnshim.check(dense).share("CPU")


def test_names_cannot_steer_a_terminal(chain):
    text = str(nnshim.check(chain("Evil\x1b[2J", label="[red]\x07\n\u202e:smile:")))
    assert r"Evil\x1b[2J" in text
    assert r"[red]\x07\n\u202e:smile:" in text
    assert text.replace("\n", "").isprintable()


def test_a_graph_has_no_android_version(dense):
    graph = nnshim.load(dense).to_graph()
    assert nnshim.check(graph).android == ()
    with pytest.raises(nnshim.InvalidError, match="Arm NN layers"):
        nnshim.check(graph, android=11)


def test_verify_passes_layers_that_agree(chain):
    seen = []
    report = nnshim.check(chain("TANH", "ABS", "SQRT"), verify=True, progress=lambda *done: seen.append(done))
    assert report
    assert (report.verification.layers, seen[-1]) == (3, (3, 3))


def test_verify_names_the_first_mismatch(chain, monkeypatch):
    """No real kernel is wrong, so a stand-in for the faster backend gets SQRT wrong."""

    def faulty_compile(graph, backends, **options):
        if backends[0] == "cpu" and len(graph.nodes) == 1 and graph.nodes[0].fields.get("operation") == "Sqrt":
            wrong = nnshim.Graph()
            wrong.output(wrong.add("Floor", wrong.input("float32", graph.inputs[0].shape)))
            graph = wrong
        return nnshim.compile(graph, backends=backends, **options)

    monkeypatch.setattr(verify, "compile", faulty_compile)
    report = nnshim.check(chain("ABS", "SQRT", "SQRT"), verify=True)
    assert not report
    assert report.verification.mismatch.operator == 1
    assert "of #1 is the first mismatch" in str(report)
    assert replace(report, verification=None)


def test_verify_compares_only_the_outputs_of_a_dynamic_model(write_model):
    graph = tflite.Graph()
    x, axis = graph.input(tflite.Tensor("float32", [2, 3])), graph.input(tflite.Tensor("int32", [1]))
    graph.output(graph.add("MEAN", [x, axis], tflite.Tensor("float32", [1], flexible=(0,)), keep_dims=False))
    report = nnshim.check(write_model(graph), verify=True)
    assert report
    assert "only the outputs" in report.verification.note


@pytest.mark.parametrize(
    ("name", "level", "left_out"),
    [
        ("mobilenet_v2_uint8", 1, []),
        ("mobilenet_v2_int8", 4, []),
        ("ssd_mobilenet_v1_uint8", 3, ["TFLite_Detection_PostProcess"]),
    ],
)
def test_real_models(shared, name, level, left_out):
    report = nnshim.check(shared / "models" / f"{name}.tflite")
    assert report
    assert [operator.name for operator in report.operators if not operator.fits(level)] == left_out
    if name.startswith("mobilenet_v2"):
        assert report.macs == pytest.approx(300e6, rel=0.01)  # as in its paper
