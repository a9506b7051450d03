"""Plain, slow twins of the engine's kernels."""

import numpy as np

MISSING = 255
TIE_MARGIN = 1 + 1e-3
BAG, CANDIDATES, VOTES, SHUFFLES = range(4)


def random_bits(stream, place):
    bits = (int(stream) + (place + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def random_below(stream, place, bound):
    return (random_bits(stream, place) >> 24) * bound >> 40


def draw_bag(seed, train, weights):
    """How often each row is drawn."""
    stream = random_bits(seed, BAG)
    points = [(random_bits(stream, draw) >> 16) / 2**48 for draw in range(len(train))]
    cumulative = np.cumsum(weights[train])
    tickets = np.searchsorted(cumulative / cumulative[-1], points, side="right")
    return np.bincount(train[tickets], minlength=len(weights))


def shuffle_start(items, stream, count):
    """Shuffle in place until the first `count` items are settled."""
    for place in range(count):
        pick = place + random_below(stream, place, len(items) - place)
        items[place], items[pick] = items[pick], items[place]
    return items[:count]


def draw_candidates(seed, turn, n_columns, mtry):
    stream = random_bits(random_bits(seed, CANDIDATES), turn)
    return shuffle_start(list(range(n_columns)), stream, mtry)


def squared_error(outputs, draws):
    return draws @ ((outputs - np.average(outputs, axis=0, weights=draws)) ** 2).sum(axis=1)


def gain_of(is_left, outputs, draws):
    parts = (squared_error(outputs[side], draws[side]) for side in (is_left, ~is_left))
    return max(0.0, squared_error(outputs, draws) - sum(parts))


def possible_splits(bins, is_category, outputs, draws):
    """Yield the left side of every split that one column offers a node."""
    levels = list(np.unique(bins))
    rotated = levels[-1:] + levels[:-1] if MISSING in levels else levels
    orders = [levels, rotated] if MISSING in levels else [levels]
    if is_category:
        largest = outputs[:, np.argmax(draws @ outputs)]
        means = {
            level: np.average(largest[bins == level], weights=draws[bins == level])
            for level in levels
        }
        orders = [sorted(rotated, key=lambda level: round(means[level], 12))]
    for order in orders:
        for cut in range(1, len(order)):
            yield np.isin(bins, order[:cut])


def best_splits(columns, candidates, rows, outputs, draws):
    """List (gain, column, left rows) of every possible split, in the order of the draw."""
    outputs, draws = outputs[rows], draws[rows]
    return [
        (gain_of(is_left, outputs, draws), column, set(rows[is_left]))
        for column in candidates
        for is_left in possible_splits(
            columns.bins[column, rows], columns.is_category[column], outputs, draws
        )
    ]


def goes_left(node, levels, bins):
    if node["is_category"]:
        return np.unpackbits(levels, bitorder="little")[bins] == 1
    return (bins.astype(int) + node["wrap"]) % 256 <= node["cut"]


def side_rule(bins, values, is_category, left_rows, right_rows, draws):
    """Return a function that tells whether an unseen row's bin goes left."""
    left, right = set(bins[left_rows]), set(bins[right_rows])
    left_is_larger = draws[left_rows].sum() > draws[right_rows].sum()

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


def leaf_values(outputs, draws, vote_stream=None):
    means = np.average(outputs, axis=0, weights=draws)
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
