"""Proxies through which tests use Python modules that run in another sandbox. PYTEST_DONT_REWRITE"""
