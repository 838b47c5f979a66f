"""Regrade an exercise for those who would gain by it: python regrade_if_better.py task2 tl_add"""

import sys

import tilecamp

task, exercise = sys.argv[1:]
classroom = tilecamp.Classroom()
preview = classroom.regrade(task, exercises=[exercise], only=["failed"], dry_run=True)
gainers = {each.student for each in preview.differences if (each.new or 0) > (each.old or 0)}
losers = {each.student for each in preview.differences if (each.new or 0) < (each.old or 0)}
print(f"{len(gainers - losers)} of {len(preview.judged)} would gain.")
if students := gainers - losers:
    print(classroom.regrade(task, students=students, exercises=[exercise], why=f"{exercise} was corrected"))
