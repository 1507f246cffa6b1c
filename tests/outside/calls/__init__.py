"""What test_calls.py is made of: a small shop, random calls about it, and each call as SQL."""
