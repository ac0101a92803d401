"""Tell which tasks a passage quotes. A task that the skill quotes is no longer evidence."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from caliper_opt.records.tasks import Task
from caliper_opt.skill.clues import Clue, Material, Words, boilerplate, clues, material, words

_NEAR = 20  # words between the input and the answer of one worked example
_LIST_NUMBER = re.compile(r"^[ \t#*-]*\d+[.)]\s", re.M)


class Quotations:
    """Indexes the tasks once, so that a look-up takes time only by the passage's length."""

    def __init__(self, tasks: Sequence[Task], original: str) -> None:
        self._order = {task.name: index for index, task in enumerate(tasks)}
        materials = {task.name: material(task, len(tasks)) for task in tasks}
        distinct = _merge_twins(list(materials.values()))
        shared = boilerplate(distinct)
        self._clues = {name: set(clues(each, shared)) for name, each in materials.items()}
        self._phrases = {clue.words for found in self._clues.values() for clue in found}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for phrase in self._phrases:
            self._lengths[phrase[0]].add(len(phrase))
        self._owners = self._distinctive(distinct, words(original))

    def quoted_by(self, passage: str) -> tuple[str, ...]:
        places: dict[Words, list[int]] = defaultdict(list)
        for at, phrase in self._matches(words(_LIST_NUMBER.sub("", passage))):
            places[phrase].append(at)
        quoted = {
            name
            for phrase in places
            for name, clue in self._owners.get(phrase, ())
            if clue.strong or self._is_backed(name, clue, places)
        }
        return tuple(sorted(quoted, key=self._order.__getitem__))

    def _distinctive(
        self, materials: list[Material], original: Words
    ) -> dict[Words, list[tuple[str, Clue]]]:
        """The clues that hardly any other task holds, and that the skill did not have already."""
        holders = Counter(phrase for each in materials for phrase in self._held_by(each))
        known = {phrase for _, phrase in self._matches(original)}
        few = 1 if len(materials) < 10 else 2
        owners = defaultdict(list)
        for name, found in self._clues.items():
            for clue in found:
                if holders[clue.words] <= few and clue.words not in known:
                    owners[clue.words].append((name, clue))
        return owners

    def _held_by(self, found: Material) -> set[Words]:
        texts = (*found.inputs, *found.criteria, *(clue.words for clue in found.literals))
        return {phrase for text in texts for _, phrase in self._matches(text)}

    def _matches(self, text: Words) -> Iterator[tuple[int, Words]]:
        for at, word in enumerate(text):
            for length in self._lengths.get(word, ()):
                if at + length <= len(text) and (phrase := text[at : at + length]) in self._phrases:
                    yield at, phrase

    def _is_backed(self, name: str, clue: Clue, places: dict[Words, list[int]]) -> bool:
        """A short input is a quotation when its answer, or the rest of it, stands nearby."""
        return clue.is_input and any(
            0 < max(there - here - len(clue.words), here - there - len(other.words)) + 1 <= _NEAR
            for other in self._clues[name]
            for here, there in product(places[clue.words], places.get(other.words, ()))
        )


def _merge_twins(materials: list[Material]) -> list[Material]:
    """Tasks with the same input count as one, or that input would pass for boilerplate."""
    merged: dict[tuple[Words, ...], list[Material]] = defaultdict(list)
    for each in materials:
        merged[each.inputs].append(each)
    return [
        Material(
            inputs,
            tuple(text for each in twins for text in each.criteria),
            tuple(clue for each in twins for clue in each.literals),
        )
        for inputs, twins in merged.items()
    ]
