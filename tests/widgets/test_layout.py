import itertools

import pytest

from course_utils.widgets.layout import Arrow, Box, Frame, Layout


@pytest.mark.parametrize(
    ("frame_of_each_box", "arrows"),
    [
        pytest.param([None] * 3, [], id="loose tasks"),
        pytest.param([None] * 4, [(0, 1), (0, 2), (0, 3)], id="a fan"),
        pytest.param([None] * 4, [(0, 1), (2, 3)], id="two chains"),
        pytest.param([None] * 4, [(0, 1)], id="a chain and loose tasks"),
        pytest.param([0, 0, 1, 1], [(0, 1), (2, 3)], id="two groups"),
        pytest.param([None, 0, 0, 1, 1], [(0, 1), (0, 3), (1, 2), (3, 4)], id="a fan of groups"),
        pytest.param([None, 0, 0, 0], [(0, 1), (0, 2), (0, 3)], id="a fan into a group"),
    ],
)
def test_what_was_written_first_is_drawn_on_top(frame_of_each_box, arrows):
    layout = Layout(
        [Frame(40, None) for _ in set(frame_of_each_box) - {None}],
        [Box(100, frame) for frame in frame_of_each_box],
        [Arrow(tail, head, 0) for tail, head in arrows],
    )
    layout.arrange()
    stacked = [(a.centre, b.centre) for a, b in itertools.combinations(layout.boxes, 2) if a.centre[0] == b.centre[0]]
    assert stacked
    assert all(first[1] < second[1] for first, second in stacked)
