import pytest
from support.findings import findings_of
from support.images import nixl_wheel, ucx

PAIR = nixl_wheel("nixl-cu12", "1.5.0", "1.23.0") | nixl_wheel("nixl-cu13", "1.5.0", "1.23.0")


@pytest.mark.parametrize(
    ("keys", "layer", "rules"),
    [
        ("", PAIR, []),
        ("", PAIR | ucx("1.20.0", prefix="opt/hpcx/ucx"), ["ucx-copies"]),
        ("", PAIR | nixl_wheel("other", "1", "1.23.0"), ["ucx-copies"]),
        ("", PAIR | nixl_wheel("other", "1", "1.23.0", site="opt/apart/lib/python3.12/site-packages"), []),
        ("", PAIR | ucx("1.20.0", prefix="root/.cache/ucx"), []),
        ("", ucx("1.20.0") | ucx("1.20.0", prefix="usr/local/ucx/debug"), []),
        ("", ucx("1.20.0") | ucx("1.21.0", prefix="opt/ucx"), ["ucx-copies"]),
        ("nixl_ucx_ref: v1.23.0", PAIR | ucx("1.23.0"), ["ucx-copies"]),
        ("nixl_ucx_ref: v1.22.0", nixl_wheel("nixl", "1", "1.23.0") | ucx("1.22.0"), ["pin-other-copy"]),
    ],
)
def test_copies_that_one_process_could_load_are_one_warning(verify, keys, layer, rules):
    warnings = [finding["rule"] for finding in findings_of(verify(keys, layer), "warning")]
    assert [rule for rule in warnings if rule in ("ucx-copies", "pin-other-copy")] == rules
