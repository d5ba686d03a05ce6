"""The two promises to users of a release: their programs keep working, and their stored data keeps opening.

These tests use only the public surface. A later release may add to it, but may not remove or change any of it.
"""
