"""What all workloads share: the command line, the timed rounds, the goals and the table."""
