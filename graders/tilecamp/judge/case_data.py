"""A case's inputs and expected values, kept for the next check: a class shares them, and so do re-checks."""

import threading
from collections import OrderedDict
from weakref import WeakValueDictionary

from tilecamp import limits
from tilecamp.exercises.cases import input_bytes, input_values, scalar_values, token
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.judge.compare import Expectation

KEPT_BYTES = 256 * limits.MIB


class CaseData:
    """Only `inputs` ever leaves the judge's process."""

    def __init__(self, exercise: Exercise, case: Case) -> None:
        values = input_values(exercise, case)
        self.inputs = input_bytes(exercise, case, values)
        self.expectation = expectation = Expectation(exercise, values, scalar_values(case))
        self.nbytes = sum(map(len, self.inputs)) + sum(each.nbytes for each in expectation.inputs)
        self.nbytes += 2 * sum(each.nbytes for each in expectation.values)


_kept: OrderedDict[tuple[Exercise, str], CaseData] = OrderedDict()
_making: WeakValueDictionary[tuple[Exercise, str], threading.Semaphore] = WeakValueDictionary()
_lock = threading.Lock()


def has_room() -> bool:
    """Whether more cases can be worked out ahead of need, and still be kept when the need comes."""
    with _lock:
        return sum(each.nbytes for each in _kept.values()) < KEPT_BYTES // 2


def case_data(exercise: Exercise, case: Case) -> CaseData:
    """Of the threads that ask for one case at once, one works it out and the others wait."""
    key = exercise, token(case)
    with _lock:
        turn = _making.setdefault(key, threading.Semaphore())
    with turn:
        data = _kept.get(key) or CaseData(exercise, case)
        with _lock:
            _kept[key] = data
            _kept.move_to_end(key)
            while sum(each.nbytes for each in _kept.values()) > KEPT_BYTES:
                _kept.popitem(last=False)
    return data
