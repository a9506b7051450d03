"""Plain, slow twins of the engine's random draws, splits, leaves and losses."""

import numpy as np

MISSING = 255
TIE_MARGIN = 1 + 1e-3
BAG, CANDIDATES, VOTES, PERMUTATIONS = range(4)


def random_bits(stream, index):
    bits = (int(stream) + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def random_below(stream, index, bound):
    return (random_bits(stream, index) >> 24) * bound >> 40


def draw_bag(seed, train, weights):
    """How often each row is drawn."""
    stream = random_bits(seed, BAG)
    points = [(random_bits(stream, draw) >> 16) / 2**48 for draw in range(len(train))]
    cumulative = np.cumsum(weights[train])
    picks = np.searchsorted(cumulative / cumulative[-1], points, side="right")
    return np.bincount(train[picks], minlength=len(weights))


def shuffle_start(items, stream, count):
    """Shuffle in place until the first `count` items are settled."""
    for index in range(count):
        pick = index + random_below(stream, index, len(items) - index)
        items[index], items[pick] = items[pick], items[index]
    return items[:count]


def draw_candidates(seed, candidate_set, n_columns, mtry):
    stream = random_bits(random_bits(seed, CANDIDATES), candidate_set)
    return shuffle_start(list(range(n_columns)), stream, mtry)


def fixed_point(y):
    """Round to what the engine can tell apart, for up to 65,535 rows."""
    return y.min() + np.rint((y - y.min()) / np.ptp(y) * 2**30) / 2**30 * np.ptp(y)


def squared_errors(outputs, counts):
    """Sum the squared errors of (rows, outputs), for each set of (sets, rows) counts."""
    means = counts @ outputs / counts.sum(axis=1, keepdims=True)
    return (counts * ((outputs - means[:, None]) ** 2).sum(axis=2)).sum(axis=1)


def possible_splits(bins, is_category, outputs, counts):
    """Yield the left side of every split that one column offers a node."""
    levels = list(np.unique(bins))
    rotated = levels[-1:] + levels[:-1] if MISSING in levels else levels
    orders = [levels, rotated] if MISSING in levels else [levels]
    if is_category:
        largest = outputs[:, np.argmax(counts @ outputs)]
        means = {
            level: np.average(largest[bins == level], weights=counts[bins == level])
            for level in levels
        }
        orders = [sorted(rotated, key=lambda level: round(means[level], 12))]
    for order in orders:
        positions = np.empty(256, int)
        positions[order] = range(len(order))
        yield from positions[bins] < np.arange(1, len(order))[:, None]


def all_splits(bins, is_category, candidates, outputs, counts):
    """Return the gain, column and left side of every split of a node, in the order of the draw."""
    splits = [
        (column, is_left)
        for column in candidates
        for is_left in possible_splits(bins[column], is_category[column], outputs, counts)
    ]
    columns = np.array([column for column, _ in splits])
    is_left = np.array([is_left for _, is_left in splits], bool).reshape(-1, len(counts))
    after = squared_errors(outputs, counts * is_left) + squared_errors(outputs, counts * ~is_left)
    return np.maximum(0, squared_errors(outputs, counts[None]) - after), columns, is_left


def goes_left(node, left_categories, bins):
    if node["is_category"]:
        return np.unpackbits(left_categories, bitorder="little")[bins] == 1
    return (bins.astype(int) + node["missing_go_to_left"]) % 256 <= node["bin_threshold"]


def side_rule(bins, values, is_category, left_rows, right_rows, counts):
    """Return a function that tells whether an unseen row's bin goes left."""
    left, right = set(bins[left_rows]), set(bins[right_rows])
    left_is_larger = counts[left_rows].sum() > counts[right_rows].sum()

    def goes_left(bin_index):
        if bin_index in left or bin_index in right:
            return bin_index in left
        if is_category or bin_index == MISSING:
            return left_is_larger
        if left == {MISSING} or right == {MISSING}:
            return right == {MISSING}
        threshold = values[max(left - {MISSING})] / 2 + values[min(right)] / 2
        return values[bin_index] <= threshold

    return goes_left


def leaf_values(outputs, counts, vote_stream=None):
    means = np.average(outputs, axis=0, weights=counts)
    if vote_stream is None:
        return means
    shares = [1 - means[0], means[0]] if len(means) == 1 else means
    classes = range(-1, 1) if len(means) == 1 else range(len(means))
    tied = [
        label
        for label, share in zip(classes, shares, strict=True)
        if np.isclose(share, max(shares))
    ]
    winner = tied[0]
    for count, label in enumerate(tied[1:], start=2):
        if random_below(vote_stream, label, count) == 0:
            winner = label
    return (np.arange(len(means)) == winner).astype(float)


def loss(output, values):
    return (output[0] - values[0]) ** 2 if len(output) == 1 else (1 - output @ values) ** 2
