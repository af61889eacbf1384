"""Words and draws what the audit computed: sections, charts and formats."""
