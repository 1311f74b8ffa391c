"""The parts of test_chaos.py: its uploads, the system under test, the faults and the checks."""
