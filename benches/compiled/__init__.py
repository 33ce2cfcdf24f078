"""Workloads beside systems that were compiled for each query, and beside a loop written for that query alone."""
