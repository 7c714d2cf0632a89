import numpy as np

from modalfw import Mode, match_modes


def modes(*pairs):
    return [Mode(hz, 0.02, np.array(shape, float)) for hz, shape in pairs]


def test_close_modes_are_told_apart_by_shape():
    first, second = modes((2.0, [1, 0]), (2.02, [0, 1])), modes((2.0, [0.1, 1]), (2.02, [1, 0.1]), (5, [1, 0]))
    assert match_modes(first, second) == [(0, 1), (1, 0)]


def test_the_nearest_pair_gives_way_if_that_pairs_more():
    assert match_modes(modes((2.0, [1]), (2.08, [1])), modes((1.92, [1]), (2.0, [1]))) == [(0, 0), (1, 1)]


def test_a_dropped_channel_does_not_count():
    first, second = modes((2, [1, np.nan, 0.5])), modes((2, [1, -9, 0.5]))
    assert match_modes(first, second, least_mac=0.99) == [(0, 0)]
    assert match_modes(first, []) == match_modes(first, modes((2.2, [1, 0, 0.5]))) == []


def test_a_mode_that_no_sensor_sees_leaves_the_others_their_partners():
    assert match_modes(modes((2, [0, 0]), (3, [1, 0.5])), modes((2, [1, 1]), (3, [1, 0.5]))) == [(1, 1)]
