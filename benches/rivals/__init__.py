"""Workloads beside the tools that a user would otherwise pick: DuckDB and clingo."""
