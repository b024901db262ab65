"""Divide a bill."""
