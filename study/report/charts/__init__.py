"""One set of Altair charts for the reports and the dashboard."""
