"""Streamlit pages that show a report's tables and figures, and follow studies as they run."""
