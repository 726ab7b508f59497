"""What the tests and the fuzzer share: trace builders, and ways to read what nntrace says.

Builders take whole microseconds. A slice is `(start, end, name)`, and a thread is `(pid, tid)`.
"""
