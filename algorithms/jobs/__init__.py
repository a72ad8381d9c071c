"""Whole tasks, from files to files. Each Processing tool calls one."""
