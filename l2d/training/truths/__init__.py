"""Logs with little or no truth: inferring each case's class from its answers and its inputs."""
