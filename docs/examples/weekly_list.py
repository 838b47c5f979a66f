"""Who needs a word from us? In the course's folder: python weekly_list.py task2"""

import sys

import tilecamp

for total in tilecamp.Classroom().totals(sys.argv[1:]):
    if total.points is None:
        print(total.student, total.task, total.state)
    elif total.points < total.max_points / 2:
        print(total.student, total.task, f"{total.points:g} of {total.max_points:g}")
