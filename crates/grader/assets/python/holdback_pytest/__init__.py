"""Holdback's pytest plugin: reports each test to the grader, and guards the tests from the code under test."""
