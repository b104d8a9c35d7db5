"""The default team, which turns an idea into a software project."""
