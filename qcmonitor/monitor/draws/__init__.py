"""What a task's past draws mean for its reads."""
