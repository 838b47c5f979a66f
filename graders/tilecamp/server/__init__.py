"""The course's server, and its client.

The server is Tornado's event loop, a thread for each running job, and one thread that writes to the course.
Its ledger on disk is all that a restart needs. feedback.py alone decides what a student sees of a Mark.
"""
