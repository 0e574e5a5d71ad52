"""Races Grainlog against ClickHouse, and against itself with each technique off. Every answer is checked."""
