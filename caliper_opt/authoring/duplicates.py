"""Finding tasks that ask the same thing."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from caliper_opt.authoring.findings import Finding
from caliper_opt.records.tasks import Task

ALIKE = 0.8  # two prompts are alike if they share more than this much of their words
_WORD = re.compile(r"""\w+|[^\w\s.,;:!?'"`]""")
_FILLER = frozenset({"a", "an", "the", "please", "can", "could", "would", "you", "me", "thanks"})
_RARE_WORDS = 4  # a prompt is compared with those that hold one of its rarest words...
_MOST_COMPARED = 20  # ...and with so many for each, which keeps the time linear


def duplicate_findings(tasks: Sequence[Task]) -> list[Finding]:
    """Each task that repeats an earlier one."""
    originals: dict[str, str] = {}
    for group in _grouped(tasks, with_values=True):
        originals |= _reworded(group)
    for group in _grouped(tasks, with_values=False):
        originals |= _repeats(group, [task.prompt.strip() for task in group])
    problem = "It asks nearly the same as `{}`, so that case counts twice. Merge or change them."
    return [
        Finding(task.name, problem.format(originals[task.name]), "duplicate")
        for task in tasks
        if task.name in originals
    ]


def _grouped(tasks: Sequence[Task], with_values: bool) -> list[list[Task]]:
    """Tasks with other inputs or other expected values are other cases, whatever their words."""
    groups: dict[Hashable, list[Task]] = defaultdict(list)
    for task in tasks:
        files = frozenset(file.digest for file in task.files)
        values = (_expected_values(task), task.activates) if with_values else ()
        groups[files, task.setup, task.history, values].append(task)
    return [group for group in groups.values() if len(group) > 1]


def _expected_values(task: Task) -> frozenset[str]:
    tree = ast.parse(task.assertion.source if task.assertion else "")
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            node.msg = None
    return frozenset(str(n.value) for n in ast.walk(tree) if isinstance(n, ast.Constant))


def _repeats(tasks: Sequence[Task], keys: Sequence[Hashable]) -> dict[str, str]:
    first: dict[Hashable, str] = {}
    pairs = [(t.name, first.setdefault(key, t.name)) for t, key in zip(tasks, keys, strict=True)]
    return {name: original for name, original in pairs if name != original}


def _reworded(tasks: Sequence[Task]) -> dict[str, str]:
    """Three or more that are alike are a template's cases, and only a lone pair is a repeat."""
    words = [_words(task.prompt) for task in tasks]
    repeats = _repeats(tasks, words)
    rest = [(t, frozenset(w)) for t, w in zip(tasks, words, strict=True) if t.name not in repeats]
    alike = list(_alike([bag for _, bag in rest]))
    for index, (task, bag) in enumerate(rest):
        earlier = alike[index][0] if len(alike[index]) == 1 else index
        if earlier < index and alike[earlier] == [index]:
            original, original_bag = rest[earlier]
            if not _holds_a_particular(bag ^ original_bag, (*task.expect, *original.expect)):
                repeats[task.name] = original.name
    return repeats


def _alike(bags: Sequence[frozenset[str]]) -> Iterator[list[int]]:
    """For each bag of words, up to two others that are like it."""
    uses = Counter(word for bag in bags for word in bag)
    holders = defaultdict(list)
    for index, bag in enumerate(bags):
        for word in bag:
            holders[word].append(index)
    for index, bag in enumerate(bags):
        rare = sorted((w for w in bag if uses[w] > 1), key=lambda w: (uses[w], w))[:_RARE_WORDS]
        others = {other for word in rare for other in holders[word][:_MOST_COMPARED]} - {index}
        close = (o for o in others if 2 * len(bag & bags[o]) > ALIKE * (len(bag) + len(bags[o])))
        yield list(islice(close, 2))


def _holds_a_particular(differing: frozenset[str], criteria: Sequence[str]) -> bool:
    judged = set(_words(" ".join(criteria)))
    return any(word in judged or not word.isalpha() for word in differing)


def _words(text: str) -> tuple[str, ...]:
    return tuple(word for word in _WORD.findall(text.casefold()) if word not in _FILLER)
