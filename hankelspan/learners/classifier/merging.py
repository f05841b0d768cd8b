"""Find a DFA that classifies every example correctly, by merging the states of a prefix tree.

Put the class of each example uv at row u and column v of a Hankel matrix. Two prefixes may share a
state if their rows agree wherever both are known, and each entry that agrees is evidence for it.
This is evidence-driven state merging (EDSM), in its red-blue form.
"""

import numpy as np

from hankelspan.allocation import empty, full, zeros
from hankelspan.compiled import Array, kernel
from hankelspan.learners.classifier.expert import LabelledCorpus

_MAX_STATES = 1024
_STEPS_PER_EXAMPLE = 20_000


def merge_states(sample: LabelledCorpus) -> Array | None:
    """Learn a DFA that classifies `sample`, by evidence-driven state merging (EDSM).

    Returns its table in the form of `DFAExpert.moves`, or None if the sample is empty or takes too
    many states or steps. A symbol that was never seen in a state is a self-loop there. Of identical
    sequences with different classes, only the last counts.
    """
    if not len(sample):
        return None
    tree = _prefix_tree(sample.corpus.text, sample.targets, sample.corpus.symbols)
    max_states = min(_MAX_STATES, len(sample) // 4 + 2)
    reds = _red_blue_merge(tree, max_states, _STEPS_PER_EXAMPLE * min(len(sample), 50_000))
    if not len(reds):
        return None
    states = np.arange(len(reds), dtype=np.int32)
    state_of_node = np.zeros(len(tree), np.int32)
    state_of_node[reds] = states
    children = tree[reds]
    children[:, 0] = -1
    transitions = np.where(children < 0, states[:, None], state_of_node[children])
    return np.column_stack([transitions, states])


@kernel
def _prefix_tree(text: Array, targets: Array, symbols: int) -> Array:
    """Build the prefix tree of a corpus's `text`, with the root as node 0.

    A node's row holds its class and then its child by each symbol, with −1 for none. Of identical
    sequences, the last sets the class.
    """
    tree = full((len(text), symbols + 1), -1, np.int32)
    size = 1
    node = row = 0
    for symbol in text[1:]:
        if symbol == 0:
            tree[node, 0] = targets[row]
            node = 0
            row += 1
            continue
        if tree[node, symbol] < 0:
            tree[node, symbol] = size
            size += 1
        node = tree[node, symbol]
    return tree[:size]


@kernel
def _merge_and_fold(
    tree: Array, parent: int, symbol: int, red: int, pairs: Array, changed: Array, keep: bool
) -> tuple[int, int]:
    """Merge `parent`'s child by `symbol` into the node `red`, folding in the child's subtree.

    Returns (evidence, steps of work). The evidence is the number of merged node pairs with the same
    class, or −1 if any pair conflicts. The merge only fills unknown entries of `tree`, and is
    undone unless `keep`. `pairs` and `changed` are scratch space for the pair queue and undo log.
    """
    blue = tree[parent, symbol]
    tree[parent, symbol] = red
    pairs[0, 0], pairs[0, 1] = red, blue
    done, queued = 0, 1
    changes = evidence = 0
    while done < queued and evidence >= 0:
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
                pairs[queued, 0], pairs[queued, 1] = tree[into, a], tree[node, a]
                queued += 1
            else:
                evidence = evidence + 1 if tree[into, 0] == tree[node, 0] else -1
    if not keep:
        tree[parent, symbol] = blue
        for i in range(changes):
            tree[changed[i, 0], changed[i, 1]] = -1
    return evidence, done * (1 + tree.shape[1] // 8)


@kernel
def _red_blue_merge(tree: Array, max_states: int, budget: int) -> Array:
    """Run red-blue state merging on the prefix `tree`, in place; return the red nodes.

    The red nodes are the DFA's states. A blue node is a child of a red one that is not red itself.
    A blue node that fits no red one is promoted to red. If there is none, the merge with the most
    evidence is made. The result is empty if it takes more than `max_states` states or `budget`
    steps.
    """
    symbols = tree.shape[1] - 1
    pairs = empty((len(tree), 2), np.int32)
    changed = empty((2 * len(tree), 2), np.int32)
    reds = zeros(max_states + 1, np.int64)
    is_red = zeros(len(tree), np.bool_)
    is_red[0] = True
    count = 1
    while count <= max_states and budget > 0:
        keep = count < 0  # False; numba would compile the callee again for each literal
        best_evidence = -1
        best_merge = (0, 0, 0)
        promoted = False
        for edge in range(count * symbols):
            parent, symbol = reds[edge // symbols], edge % symbols + 1
            blue = tree[parent, symbol]
            if blue < 0 or is_red[blue]:
                continue
            promoted = True
            for red in reds[:count]:
                evidence, steps = _merge_and_fold(tree, parent, symbol, red, pairs, changed, keep)
                budget -= steps
                promoted = promoted and evidence < 0
                if evidence > best_evidence:
                    best_evidence = evidence
                    best_merge = (parent, symbol, red)
            if promoted:
                reds[count] = blue
                is_red[blue] = True
                count += 1
                break
        if promoted:
            continue
        if best_evidence < 0:
            return reds[:count]
        parent, symbol, red = best_merge
        _merge_and_fold(tree, parent, symbol, red, pairs, changed, not keep)
    return reds[:0]
