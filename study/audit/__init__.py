"""Selection rules, the gap, statistics and checks, as functions of tables and arrays."""
