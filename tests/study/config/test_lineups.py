"""The groups of methods that share trials."""

from collections import Counter
from itertools import combinations

import pytest

from study.config import lineups
from study.errors import UserError


@pytest.mark.parametrize("size", range(2, 7))
def test_every_two_methods_meet_equally_often_in_few_groups(size):
    for count in range(size, 21):
        methods = [f"m{number}" for number in range(count)]
        groups = lineups.balanced(methods, size)
        meetings = Counter(frozenset(pair) for group in groups for pair in combinations(group, 2))
        assert len({meetings[frozenset(pair)] for pair in combinations(methods, 2)}) == 1
        assert {len(set(group)) for group in groups} == {size}
        assert len(set(map(frozenset, groups))) == len(groups) <= 2 * count * (count - 1)
        assert lineups.is_balanced(groups, methods, size) and not lineups.is_balanced(groups[1:], methods, size)


def test_too_many_groups_are_refused():
    with pytest.raises(UserError, match="list the groups"):
        lineups.balanced([str(number) for number in range(50)], 4)
