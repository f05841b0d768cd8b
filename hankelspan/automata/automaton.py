"""The public `Automaton`: a weighted automaton over the reals, with named symbols."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hankelspan import limits
from hankelspan.automata.algebra import (
    AutomatonArrays,
    closure,
    direct_sum,
    has_negative_weights,
    tensor_product,
    totals_with_pattern,
    trim,
    useful_states,
)
from hankelspan.automata.diagram import Diagram
from hankelspan.automata.drawing import Drawn
from hankelspan.automata.forward import log_string_weight
from hankelspan.automata.outline import automaton_diagram
from hankelspan.errors import InputError
from hankelspan.linalg.reachable import reachable_basis
from hankelspan.options.learning import Statistic

Vector = NDArray[np.float64]
String = Iterable[Any]

_MAX_CELLS = 1 << 28  # of all the matrices of an automaton that is read or combined


class Automaton(Drawn):
    """A weighted automaton, which gives each string a real weight f.

    f(x₁…xₙ) = `initial` @ `transitions[x₁]` @ … @ `transitions[xₙ]` @ `final`.

    Symbols are strings; a whole number stands for its decimal spelling. A symbol without a matrix
    has weight 0.

    Automata can be added and subtracted, and multiplied or divided by a number. `f * g` is the
    pointwise product, which has a state for each pair of theirs.

    initial: The weight of starting in each of n states.
    transitions: For each symbol, an n × n matrix of the weights of its moves.
    final: The weight of ending in each state.
    """

    __array_ufunc__ = None  # so that NumPy's numbers leave `number * automaton` to `__rmul__`

    def __init__(
        self, initial: ArrayLike, transitions: Mapping[Any, ArrayLike], final: ArrayLike
    ) -> None:
        """Copy the weights as float64 arrays, and convert the symbols to strings.

        Raises `InputError` unless the weights are finite, and have the shapes of one number of
        states.
        """
        try:
            self.initial, self.final = np.array(initial, float), np.array(final, float)
            self.transitions = {str(s): np.array(m, float) for s, m in transitions.items()}
        except (TypeError, ValueError) as error:
            raise InputError(f"An automaton's weights must be arrays of numbers: {error}") from None
        shape, matrices = self.initial.shape, self.transitions.values()
        square = all(matrix.shape == 2 * shape for matrix in matrices)
        if len(shape) != 1 or self.final.shape != shape or not square:
            raise InputError(
                "An automaton of n states needs two vectors of n and matrices of n × n."
            )
        if not all(np.isfinite(part).all() for part in (self.initial, self.final, *matrices)):
            raise InputError("An automaton's weights must be finite.")

    @classmethod
    def from_hmm(
        cls,
        start: ArrayLike,
        transition: ArrayLike,
        emission: ArrayLike,
        alphabet: Iterable[Any] | None = None,
    ) -> Automaton:
        """Return the automaton of the probability that an HMM's output begins with a string.

        start: A probability for each of n states.
        transition: The n × n probabilities of moving.
        emission: A row for each state. With one column more than `alphabet` has symbols, that
            column ends the sequence, and the weights are those of whole sequences.
        alphabet: The names of its columns, by default 0, 1, and so on.
        """
        moves, emits = np.array(transition, float), np.array(emission, float)
        if emits.ndim != 2 or moves.shape != (len(emits), len(emits)):
            raise InputError(
                "An HMM needs a transition matrix of n × n and emissions of n × symbols."
            )
        symbols = list(range(emits.shape[1]) if alphabet is None else alphabet)
        if emits.shape[1] - len(symbols) not in (0, 1):
            raise InputError(
                f"{len(symbols)} symbols do not fit {emits.shape[1]} emission columns."
            )
        final = emits[:, -1] if len(symbols) < emits.shape[1] else np.ones(len(emits))
        return cls(start, {s: emits[:, [i]] * moves for i, s in enumerate(symbols)}, final)

    @property
    def states(self) -> int:
        """The number of states."""
        return len(self.initial)

    @property
    def alphabet(self) -> list[str]:
        """The symbols that have a matrix."""
        return list(self.transitions)

    def __repr__(self) -> str:
        """Return a summary with the numbers of states and of symbols."""
        return f"<Automaton of {self.states} states over {len(self.transitions)} symbols>"

    def __add__(self, other: Automaton) -> Automaton:
        """Return the automaton that gives each string the sum of its two weights."""
        if not isinstance(other, Automaton):
            return NotImplemented
        alphabet = list(dict.fromkeys([*self.transitions, *other.transitions]))
        require_dense(self.states + other.states, len(alphabet), "The sum has")
        return _named(direct_sum([arrays_of(self, alphabet), arrays_of(other, alphabet)]), alphabet)

    def __radd__(self, zero: int) -> Automaton:
        """Return the automaton itself for `0 + automaton`, so that the built-in `sum` works."""
        return self if isinstance(zero, int) and zero == 0 else NotImplemented

    def __sub__(self, other: Automaton) -> Automaton:
        """Return the automaton that gives each string the difference of its two weights."""
        return self + -other if isinstance(other, Automaton) else NotImplemented

    def __neg__(self) -> Automaton:
        """Return the automaton with every string's weight negated."""
        return self * -1

    def __mul__(self, other: Automaton | float) -> Automaton:
        """Multiply each string's weight by a number, or by its weight in another automaton."""
        if isinstance(other, Real):
            return Automaton(float(other) * self.initial, self.transitions, self.final)
        if not isinstance(other, Automaton):
            return NotImplemented
        shared = [symbol for symbol in self.transitions if symbol in other.transitions]
        require_dense(self.states * other.states, len(shared), "The product has")
        return _named(tensor_product(arrays_of(self, shared), arrays_of(other, shared)), shared)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Automaton:
        """Return the automaton with every string's weight divided by a number."""
        if not isinstance(divisor, Real):
            return NotImplemented
        return self.__mul__(1 / float(divisor))

    def weight(self, string: String) -> float:
        """Return the weight f of a string.

        string: Any iterable of symbols.
        """
        return float(self.forward(string) @ self.final)

    def log_weight(self, string: String) -> float:
        """Return the natural logarithm of a string's weight, without underflow on long strings.

        string: Any iterable of symbols. A weight of 0 gives minus infinity; a negative one raises.
        """
        codes: dict[str, int] = {}
        text = np.array([codes.setdefault(str(s), len(codes) + 1) for s in string], np.int32)
        initial, matrices, final = arrays_of(self, list(codes))
        sign, logarithm = log_string_weight(text, initial, np.ascontiguousarray(matrices), final)
        if sign < 0:
            raise InputError(
                f"The string's weight is negative, -exp({logarithm:.6g}), so it has no logarithm."
            )
        return float(logarithm)

    def eventually(self, prefix: String, pattern: String) -> float:
        """Return the probability that `pattern` occurs somewhere after `prefix`.

        That is the share of the total weight of the prefix's continuations that contain it.

        prefix: Any iterable of symbols. The weights of its continuations must have a sum.
        pattern: Symbols that must come in a row, all after the prefix.
        """
        useful, symbols = trimmed(self), list(map(str, pattern))
        alphabet = list(dict.fromkeys([*self.transitions, *symbols]))
        totals, state = closure(useful._transition_sum()) @ useful.final, useful.initial
        for symbol in prefix:
            state = state @ useful._matrix(symbol)
            state /= abs(state).max(initial=0) or 1
        if not state @ totals:
            raise InputError("The strings that begin with this prefix have the total weight 0.")
        if not symbols:
            return 1.0
        codes = [alphabet.index(symbol) for symbol in symbols]
        matching = totals_with_pattern(arrays_of(useful, alphabet), codes)
        return float(state @ matching / (state @ totals))

    def forward(self, prefix: String) -> Vector:
        """Return the forward vector of `prefix`: the weight of each state after reading it.

        Its product with `backward(s)` is the weight of `prefix` followed by s.

        prefix: Any iterable of symbols.
        """
        state = self.initial.copy()
        for symbol in prefix:
            state = state @ self._matrix(symbol)
        return state

    def backward(self, suffix: String) -> Vector:
        """Return the backward vector of `suffix`: its weight when read from each state.

        suffix: Any iterable of symbols.
        """
        state = self.final.copy()
        for symbol in reversed(list(suffix)):
            state = self._matrix(symbol) @ state
        return state

    def total(self) -> float:
        """Return the sum of the weights of all strings. It is an error if that diverges."""
        initial, matrices, final = trim(arrays_of(self))
        return float(initial @ closure(matrices.sum(0)) @ final) if len(initial) else 0.0

    def convert(self, source: Statistic, target: Statistic) -> Automaton:
        """Convert between automata that weigh whole strings, prefixes, suffixes or substrings.

        If `target` sums over extensions that `source` does not, the sum of the transition matrices
        must have a spectral radius below 1, or `InputError` is raised. States that lie on no path
        from a start to an end are left out of that sum.

        source: What this one computes: "string", "prefix", "suffix" or "substring".
        target: What the result is to compute.
        """
        if not {source, target} <= set(get_args(Statistic)):
            raise InputError(f"A statistic is one of {', '.join(get_args(Statistic))}.")

        def factor(summed: tuple[str, str]) -> Vector:
            """Return the matrix that converts one end of the automaton from `source` to `target`.

            `summed` names the statistics that sum over all extensions at that end. With A the sum
            of the transition matrices, it is (I - A)⁻¹ if only `target` is one, I - A if only
            `source` is, and otherwise I.
            """
            if (source in summed) == (target in summed):
                return np.eye(self.states)
            useful = useful_states(arrays_of(self))
            step = self._transition_sum() * np.outer(useful, useful)
            return closure(step) if target in summed else np.eye(self.states) - step

        initial = self.initial @ factor(("suffix", "substring"))
        return Automaton(initial, self.transitions, factor(("prefix", "substring")) @ self.final)

    def reverse(self) -> Automaton:
        """Return the automaton that gives each string the weight of its mirror image."""
        return Automaton(self.final, {s: m.T for s, m in self.transitions.items()}, self.initial)

    def minimize(self, tolerance: float = 1e-9) -> Automaton:
        """Return an equivalent automaton with the fewest states.

        It is projected onto the span of its forward vectors, and then of its backward vectors.

        tolerance: A vector adds no state if its part outside the span of the earlier ones is
            smaller than this, relative to its norm.
        """
        return (
            self._restrict_to_reachable(tolerance)
            .reverse()
            ._restrict_to_reachable(tolerance)
            .reverse()
        )

    def counterexample(self, other: Automaton, tolerance: float = 1e-9) -> tuple[str, ...] | None:
        """Return a shortest string that this and `other` weigh differently, or else None.

        Their difference is an automaton too, and is zero everywhere if it is zero on a basis of its
        reachable states.

        other: Another automaton.
        tolerance: The least difference, relative to the size of the terms that cancel.
        """
        check_automaton(other)
        alphabet = list(dict.fromkeys([*self.transitions, *other.transitions]))
        negated = other.initial, arrays_of(other, alphabet)[1], -other.final
        initial, matrices, final = direct_sum([arrays_of(self, alphabet), negated])
        transitions = dict(zip(alphabet, matrices, strict=True))
        rounding = 1e-13 * abs(final).max(initial=0)
        for string, state, _ in reachable_basis(initial, transitions, 1e-13):
            if abs(state @ final) > tolerance * (abs(state) @ abs(final)) + rounding:
                return string
        return None

    def equivalent(self, other: Automaton, tolerance: float = 1e-9) -> bool:
        """Return whether `other` gives every string the same weight.

        other: Another automaton.
        tolerance: As in `counterexample`.
        """
        return self.counterexample(other, tolerance) is None

    def _diagram(self, threshold: float) -> Diagram:
        """Return the diagram to draw, without the edges that are lighter than `threshold`."""
        return automaton_diagram(arrays_of(self), self.alphabet, threshold)

    def _matrix(self, symbol: Any) -> Vector:
        """Return a symbol's matrix, which is zero if the symbol is not in the alphabet."""
        matrix = self.transitions.get(str(symbol))
        return np.zeros((self.states, self.states)) if matrix is None else matrix

    def _transition_sum(self) -> Vector:
        """Return the sum of all the symbols' matrices."""
        return sum(self.transitions.values(), np.zeros((self.states, self.states)))

    def _restrict_to_reachable(self, tolerance: float) -> Automaton:
        """Return an equivalent automaton on the span of the forward vectors."""
        search = reachable_basis(self.initial, self.transitions, tolerance, orthogonal=True)
        directions = [direction for *_, direction in search]
        basis = np.reshape(directions, (len(directions), self.states))
        transitions = {s: basis @ m @ basis.T for s, m in self.transitions.items()}
        return Automaton(basis @ self.initial, transitions, basis @ self.final)


def check_automaton(value: object) -> None:
    """Raise `InputError` unless `value` is an `Automaton`."""
    if not isinstance(value, Automaton):
        kind = type(value).__name__
        raise InputError(f"Expected an Automaton, not a {kind}. A model has to_automaton().")


def arrays_of(automaton: Automaton, alphabet: Sequence[str] | None = None) -> AutomatonArrays:
    """Return an automaton's weights, with the matrices of `alphabet` (by default, its own)."""
    symbols = automaton.alphabet if alphabet is None else alphabet
    shape = len(symbols), automaton.states, automaton.states
    matrices = np.reshape([automaton._matrix(symbol) for symbol in symbols], shape)
    return automaton.initial, matrices, automaton.final


def trimmed(automaton: Automaton) -> Automaton:
    """Return an equivalent automaton without the states that lie on no path from start to end."""
    return _named(trim(arrays_of(automaton)), automaton.alphabet)


def is_signed(automaton: Automaton) -> bool:
    """Return whether any initial, transition or final weight is negative."""
    return has_negative_weights(arrays_of(automaton))


def require_dense(states: int, symbols: int, subject: str) -> None:
    """Raise `InputError` if an automaton of this size is too large for dense matrices.

    `subject` begins the message, as in "The sum has".
    """
    if states > limits.STATES or symbols * states**2 > _MAX_CELLS:
        raise InputError(
            f"{subject} {states:,} states, too many to hold as dense matrices for {symbols:,} "
            "symbols."
        )


def _named(arrays: AutomatonArrays, alphabet: Sequence[str]) -> Automaton:
    """Build an `Automaton` from arrays, naming the symbol of matrix i `alphabet[i]`."""
    initial, matrices, final = arrays
    return Automaton(initial, dict(zip(alphabet, matrices, strict=True)), final)
