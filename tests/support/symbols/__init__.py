"""Compares stackout's names and lines with those of independent tools."""
