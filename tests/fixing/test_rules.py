"""Each rule of `fix`, against LiteRT."""

import nnshim
import pytest
from fix_cases import KERNELS, LEFT, MENDED, Maker
from nnshim.tflite.edit.graph import Model
from nnshim.tflite.edit.settling import mark_foldable
from nnshim.tflite.file import File
from nnshim.tflite.fixes import RULES, remedies
from nnshim.versions import feature_level_of
from tflite_peer import LiteRt, assert_close

BY_ID = {rule.id: rule for rule in RULES}
SEEDS = range(6)


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.rule for case in cases])


def test_every_rule_has_both_kinds_of_case():
    assert len(BY_ID) == len(RULES)
    assert {case.rule for case in MENDED} == set(BY_ID)
    assert {case.rule for case in LEFT} == set(BY_ID)


@each(MENDED)
def test_a_rule_mends_and_keeps_the_results(case):
    for seed in SEEDS:
        maker = Maker(seed)
        data = maker.file(case.make(maker))
        fixed = nnshim.fix(data, android=case.android, tolerance=case.tolerance)
        note = f"seed {seed}\n{fixed}"
        assert case.rule in [change.rule for change in fixed.changes], note
        assert bool(fixed) == case.whole, note
        assert len(fixed.report.target.partitions) == 1, note

        before = LiteRt(data, KERNELS) if case.has_peer else nnshim.compile(data, backends=["reference"])
        after = LiteRt(fixed.data, KERNELS)
        for inputs in (maker.sample() for _ in range(3)):
            assert_close(after.run(*inputs), before.run(*inputs), share=case.share, steps=case.steps, note=note)
    assert nnshim.fix(fixed.data, android=case.android, tolerance=case.tolerance).data == fixed.data


@each([case for case in MENDED if case.whole and not case.tolerance])
def test_check_foresees_a_remedy_for_all_that_is_mended(case):
    maker = Maker()
    data = maker.file(case.make(maker))
    report = nnshim.check(data, android=case.android)
    barred = {op.index for op in report.operators if not op.fits(report.level)} | set(report.target.at_fault)
    assert set(remedies(File(memoryview(data)), 0, barred, report.level)) == barred


@each(LEFT)
def test_a_rule_does_not_fire(case):
    maker = Maker()
    graph = Model(File(memoryview(maker.file(case.make(maker)))), feature_level_of(case.android)).graph(0)
    mark_foldable(graph)
    assert not [node.name for node in graph.nodes if BY_ID[case.rule].applies(node)]
