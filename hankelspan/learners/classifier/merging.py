"""Find an automaton that tells every example's class, by merging the states of a prefix tree.

Put the class of each example uv at row u and column v of a Hankel matrix. Two prefixes may share a
state if their rows agree wherever both are known, and each entry that agrees is evidence for it.
This is evidence-driven state merging, in its red and blue form.
"""

import numpy as np

from hankelspan.compiled import Array, kernel
from hankelspan.learners.classifier.expert import LabelledCorpus

_STATES = 1024
_EFFORT = 20_000  # steps for each example


def merged(sample: LabelledCorpus) -> list[Array]:
    """The automaton's moves, or nothing if it takes too many states or steps. A symbol that was
    never seen in a state stays there."""
    if not len(sample):
        return []
    tree = _prefix_tree(sample.corpus.text, sample.targets, sample.corpus.symbols)
    reds = _merge(tree, min(_STATES, len(sample) // 4 + 2), _EFFORT * min(len(sample), 50_000))
    if not len(reds):
        return []
    numbers, moves = np.zeros(len(tree), np.int32), tree[reds]
    numbers[reds] = own = np.arange(len(reds), dtype=np.int32)
    moves[:, 0] = -1
    return [np.column_stack([np.where(moves < 0, own[:, None], numbers[moves]), own])]


@kernel
def _prefix_tree(text: Array, targets: Array, symbols: int) -> Array:
    """A node's row holds its class and then its child by each symbol, with −1 for none."""
    tree = np.full((len(text), symbols + 1), -1, np.int32)
    size, node, row = 1, 0, 0
    for symbol in text[1:]:
        if symbol == 0:
            tree[node, 0], node, row = targets[row], 0, row + 1
            continue
        if tree[node, symbol] < 0:
            tree[node, symbol], size = size, size + 1
        node = tree[node, symbol]
    return tree[:size]


@kernel
def _fold(
    tree: Array, parent: int, symbol: int, red: int, pairs: Array, changed: Array, keep: bool
) -> tuple[int, int]:
    """Lead `parent` by `symbol` to `red`, and fold the subtree that was there into it.

    Returns how many classes agreed, or −1 if two differ, and the steps taken. Only unknown entries
    are filled in, so unless it is to `keep` them it can put the tree back as it was.
    """
    blue, tree[parent, symbol] = tree[parent, symbol], red
    pairs[0, 0], pairs[0, 1] = red, blue
    done, waiting, changes, evidence = 0, 1, 0, 0
    while done < waiting and evidence >= 0:
        into, node = pairs[done, 0], pairs[done, 1]
        done += 1
        for a in range(tree.shape[1]):
            if tree[node, a] < 0:
                continue
            if tree[into, a] < 0:
                tree[into, a] = tree[node, a]
                changed[changes, 0], changed[changes, 1] = into, a
                changes += 1
            elif a:
                pairs[waiting, 0], pairs[waiting, 1] = tree[into, a], tree[node, a]
                waiting += 1
            else:
                evidence = evidence + 1 if tree[into, 0] == tree[node, 0] else -1
    if not keep:
        tree[parent, symbol] = blue
        for i in range(changes):
            tree[changed[i, 0], changed[i, 1]] = -1
    return evidence, done * (1 + tree.shape[1] // 8)


@kernel
def _merge(tree: Array, most: int, effort: int) -> Array:
    """The red nodes, which are the states. Each blue one, a child of a red, is the root of a tree.

    A blue node that fits no red one turns red. Otherwise the merge with most evidence is made.
    """
    pairs, changed = np.empty((len(tree), 2), np.int32), np.empty((2 * len(tree), 2), np.int32)
    reds, is_red, count = np.zeros(most + 1, np.int64), np.zeros(len(tree), np.bool_), 1
    is_red[0] = True
    while count <= most and effort > 0:
        best, chosen, promoted = -1, (0, 0, 0), False
        for edge in range(count * (tree.shape[1] - 1)):
            parent, symbol = reds[edge // (tree.shape[1] - 1)], edge % (tree.shape[1] - 1) + 1
            blue = tree[parent, symbol]
            if blue < 0 or is_red[blue]:
                continue
            promoted = True
            for red in reds[:count]:
                evidence, steps = _fold(tree, parent, symbol, red, pairs, changed, count < 0)
                effort, promoted = effort - steps, promoted and evidence < 0
                if evidence > best:
                    best, chosen = evidence, (parent, symbol, red)
            if promoted:
                reds[count], is_red[blue], count = blue, True, count + 1
                break
        if not promoted and best < 0:
            return reds[:count]
        if not promoted:
            _fold(tree, chosen[0], chosen[1], chosen[2], pairs, changed, count > 0)
    return reds[:0]
