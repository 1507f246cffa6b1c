"""The tables, configs and calls that the copy's tests use."""
