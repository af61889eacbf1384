"""Selection rules, statistics, reports and charts, all replayed from a study folder."""
