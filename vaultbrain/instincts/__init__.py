"""Dispatch instincts: who should do a task, learned from outcomes."""
